-- One row per value of $field, provider and day from $first to $last: all the spend with the labels $where, on tasks or not.
-- A log may give only the id of a key that is owned by its name or scope, so the key's last bill says whose it is.
with billed_keys as (
    select provider, api_key_id, arg_max(owner_labels, (day, owner_labels)) filter (cause = 'owned') as billed_owner
    from allocations
    group by all
),

-- Calls that name no task and are on no bill yet. They may be any owner's unless a bill has had their key.
unbilled as materialized (
    select
        provider, day, model, estimated_usd, coalesce(billed_owner, owner_labels) as owner,
        owner is null and billed_keys.api_key_id is null as is_unclaimed,
        row_number() over () as estimate_id
    from estimates
    left join billed_keys using (provider, api_key_id)
    where task_id is null and reason <> 'collapsed_grouping'
),

owners as (
    select provider, billed_owner as owner from billed_keys where billed_owner is not null
    union
    select provider, owner_labels from estimates where owner_labels is not null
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
    -- The bill may take anything off a call's list price.
    select
        provider, day, model, coalesce(estimated_usd, 0) as total_usd, 0 as low_usd, estimated_usd as high_usd,
        owner::json::map(varchar, varchar) as labels, estimate_id
    from unbilled
    union all by name
    select
        unbilled.provider, day, model, 0 as total_usd, 0 as low_usd, estimated_usd as high_usd,
        owners.owner::json::map(varchar, varchar) as labels, estimate_id, true as is_unclaimed
    from unbilled
    join owners on agree(unbilled.provider, owners.provider)
    where is_unclaimed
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
        provider, day, total_usd, reconciled_usd, is_one_off, estimate_id, is_unclaimed,
        if(is_whole and total_usd = reconciled_usd and coalesce(is_complete, true), total_usd, low_usd) as low_usd,
        if(is_whole and total_usd = reconciled_usd and coalesce(is_complete, true), total_usd, high_usd) as high_usd
    from parts as part, scope
    where day between $first and $last and has_labels(part, $where)
),

-- A call counts once in a group, however many of its owners may have made it.
counted as (
    from ranged where estimate_id is null
    union all
    (select distinct on (name, estimate_id) * from ranged where estimate_id is not null order by is_unclaimed nulls first)
)

select
    name, provider, day,
    sum(total_usd) as total_usd,
    coalesce(sum(reconciled_usd), 0) as billed_usd,
    coalesce(sum(total_usd) filter (is_one_off is not true), 0) as daily_usd,
    sum(low_usd) as low_usd,
    if(count(high_usd) = count(*), sum(high_usd), null) as high_usd,
    count(*) filter (is_unclaimed) > 0 as has_unclaimed
from counted
group by name, provider, day
order by all;
