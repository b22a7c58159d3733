-- One row per value of $field, provider and day from $first to $last: all the spend with the labels $where, on tasks or not.
-- A log may give only the id of a key that is owned by its name or scope, so the key's last bill says whose it is.
with billed_keys as (
    select provider, api_key_id, arg_max(owner_labels, (day, owner_labels)) filter (cause = 'owned') as billed_owner
    from allocations
    group by all
),

-- Calls that name no task and are on no bill line. They may be any owner's unless a bill has had their key.
unbilled as materialized (
    select
        calls.*, coalesce(billed_owner, owner_labels) as owner,
        owner is null and billed_keys.api_key_id is null and reason not in ('collapsed_grouping', 'logged_fee') as may_be_owned,
        row_number() over () as estimate_id
    from untagged_spend as calls
    left join billed_keys using (provider, api_key_id)
    where line_id is null and day between $first and $last
),

-- A sheet can give an owner more labels for one of its keys.
possible_owners as (
    select provider, owner_labels as owner from owners
    union select provider, billed_owner from billed_keys where billed_owner is not null
    union select provider, owner from unbilled where owner is not null
),

-- A tag or a fit can give a task more than its logs hold. That share of its day shows only once it is billed.
unseen as (
    select provider, day, task_id, least(given_usd, greatest(0, day_usd - coalesce(listed_usd, 0))) / day_usd as unseen_share
    from (
        select provider, day, task_id, sum(allocated_usd) as given_usd
        from allocations
        where method in ('tag', 'timestamp') and day between $first and $last
        group by all
    )
    join (select provider, day, task_id, sum(total_usd) as day_usd from spend where day between $first and $last group by all) using (provider, day, task_id)
    left join (select provider, day, task_id, sum(list_usd) as listed_usd from calls where day between $first and $last group by all) using (provider, day, task_id)
    where day_usd > 0
),

-- Which task or label a billed dollar belongs to is no doubt about the whole of a provider's spend.
scope as (
    select coalesce($field, 'provider') = 'provider' and [pair for pair in $where::varchar[][] if pair[1] <> 'provider'] = [] as is_whole
),

parts as (
    from spend left join unseen using (provider, day, task_id)
    union all by name
    select
        unplaced.*,
        allocated_usd as total_usd, allocated_usd as reconciled_usd, if(is_counted, 0, 1) as unseen_share,
        -- A total below zero is a credit that does not say so.
        unplaced.component = 'account_charge' or (unplaced.component = 'total' and allocated_usd < 0)
            or coalesce(last_day > day, false) as is_one_off
    from unplaced_between() as unplaced
    join ledger using (provider, day, line_id)
    union all by name
    select * replace (with_owner(unbilled.labels, logged_labels, owner) as labels) from unbilled
    union all by name
    select
        unbilled.* replace (with_owner(unbilled.labels, logged_labels, possible_owners.owner) as labels, 0 as total_usd, 0 as low_usd),
        true as is_unclaimed
    from unbilled
    join possible_owners on agree(unbilled.provider, possible_owners.provider)
    where may_be_owned
    union all by name
    -- A bill that is one total already has its tasks' estimates in it, so they come off what is unplaced. Their ranges cancel
    -- where the tasks and the total fall in one group. Elsewhere, the more the tasks cost, the less is left.
    select
        provider, day, -doubted_usd as total_usd, 1 as unseen_share,
        if(is_whole, less_usd, -coalesce(more_usd, 0)) - doubted_usd as low_usd,
        if(is_whole, -more_usd, less_usd) - doubted_usd as high_usd
    from task_doubts, scope
    where doubt = 'collapsed_grouping' and task_id is not null
    union all by name
    -- So do those of calls with no task, off the total's owner. Each cancels its own call in a group that has both.
    select
        provider, day, -total_usd as total_usd, -coalesce(high_usd, total_usd) as low_usd, -low_usd as high_usd,
        owner::json::map(varchar, varchar) as labels, 1 as unseen_share, estimate_id, true as is_offset
    from unbilled
    where reason = 'collapsed_grouping'
),

ranged as (
    select
        if($field is null, null, label_of(part, $field)) as name,
        provider, day, total_usd, reconciled_usd, is_one_off, unseen_share, estimate_id, is_unclaimed, is_offset,
        if(is_whole and total_usd = reconciled_usd and coalesce(is_complete, true), total_usd, low_usd) as low_usd,
        if(is_whole and total_usd = reconciled_usd and coalesce(is_complete, true), total_usd, high_usd) as high_usd
    from parts as part, scope
    where day between $first and $last and has_labels(part, $where)
),

-- A call counts once in a group, however many of its owners may have made it.
counted as (
    from ranged where estimate_id is null
    union all
    select * from ranged where estimate_id is not null
    window alike as (partition by name, estimate_id)
    qualify row_number() over (alike order by is_unclaimed nulls first) = 1 and (count(*) over alike = 1 or count(is_offset) over alike = 0)
)

select
    name, provider, day,
    sum(total_usd) as total_usd,
    coalesce(sum(reconciled_usd), 0) as billed_usd,
    coalesce(sum(total_usd) filter (is_one_off is not true), 0) as daily_usd,
    coalesce(sum(round(total_usd * unseen_share, 9)::decimal(38, 12)) filter (is_one_off is not true), 0) as unlogged_usd,
    daily_usd - unlogged_usd as logged_usd,
    sum(low_usd) as low_usd,
    if(count(high_usd) = count(*), sum(high_usd), null) as high_usd,
    count(*) filter (is_unclaimed) > 0 as has_unclaimed
from counted
group by name, provider, day
order by all;
