-- One row per value of $field, provider and day from $first to $last: all the spend with the labels $where, on tasks or not.
-- A log may give only the id of a key that is owned by its name or scope, so the key's last bill says whose it is.
with key_owners as (
    select provider, api_key_id, arg_max(owner_labels, (day, owner_labels)) as billed_owner
    from allocations
    where cause = 'owned'
    group by all
),

-- Which task or label a billed dollar belongs to is no doubt about the whole of a provider's spend.
scope as (
    select coalesce($field, 'provider') = 'provider' and [pair for pair in $where::varchar[][] if pair[1] <> 'provider'] = [] as is_whole
),

parts as (
    select *, false as is_one_off from spend
    union all by name
    select
        unplaced.*,
        allocated_usd as total_usd, allocated_usd as reconciled_usd, allocated_usd as low_usd, allocated_usd as high_usd,
        -- A total below zero is a credit that does not say so.
        unplaced.component = 'account_charge' or (unplaced.component = 'total' and allocated_usd < 0)
            or coalesce(last_day > day, false) as is_one_off
    from unplaced_between() as unplaced
    join ledger using (provider, day, line_id)
    union all by name
    -- Calls that name no task and are on no bill yet. The bill may take anything off their list price.
    select
        provider, day, model, coalesce(estimated_usd, 0) as total_usd, 0 as low_usd, estimated_usd as high_usd,
        coalesce(billed_owner, owner_labels)::json::map(varchar, varchar) as labels
    from estimates
    left join key_owners using (provider, api_key_id)
    where task_id is null and reason <> 'collapsed_grouping'
    union all by name
    -- A bill that is one total already has its tasks' estimates in it, so they come off what is unplaced. Their ranges cancel
    -- where the tasks and the total fall in one group. Elsewhere, the more the tasks cost, the less is left.
    select
        provider, day, -doubted_usd as total_usd,
        if(is_whole, less_usd, -coalesce(more_usd, 0)) - doubted_usd as low_usd,
        if(is_whole, -more_usd, less_usd) - doubted_usd as high_usd
    from task_doubts, scope
    where doubt = 'collapsed_grouping' and doubted_usd is not null
),

ranged as (
    select
        if($field is null, null, label_of(part, $field)) as name,
        provider, day, total_usd, reconciled_usd, is_one_off,
        if(is_whole and total_usd = reconciled_usd and coalesce(is_complete, true), total_usd, low_usd) as low_usd,
        if(is_whole and total_usd = reconciled_usd and coalesce(is_complete, true), total_usd, high_usd) as high_usd
    from parts as part, scope
    where day between $first and $last and has_labels(part, $where)
)

select
    name, provider, day,
    sum(total_usd) as total_usd,
    coalesce(sum(reconciled_usd), 0) as billed_usd,
    coalesce(sum(total_usd) filter (is_one_off is not true), 0) as daily_usd,
    sum(low_usd) as low_usd,
    if(count(high_usd) = count(*), sum(high_usd), null) as high_usd
from ranged
group by name, provider, day
order by all;
