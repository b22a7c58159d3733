-- A row per provider and day with logged calls that name no task. They claim their share of the bill, so it is not also
-- reported as unlogged.
-- Empty without rows in: call_groups where task_id is null; activity where task_id is null; allocations where cause = 'untagged_calls'
with logged as (
    select
        provider,
        day,
        sum(calls) as calls,
        some_of(list_sort(list(distinct source_file))) as files,
        min(first_at) as first_at,
        max(last_at) as last_at,
        if(count(distinct model) = 1, min(model), null) as model
    from (
        from call_groups
        union all by name
        select *, 1 as calls, timestamp as first_at, timestamp as last_at from activity where is_model_call
    )
    where task_id is null and is_among(day, 'target_days')
    group by provider, day
),

billed as (
    select provider, day, sum(allocated_usd) as unattributed_usd
    from allocations
    where cause = 'untagged_calls' and day in (from target_days)
    group by all
),

unbilled as (
    select provider, day, sum(estimated_usd) as impact_usd
    from estimates
    where task_id is null and is_among(day, 'target_days')
    group by all
)

select
    coalesce(logged.provider, billed.provider) as provider,
    coalesce(logged.day, billed.day) as day,
    'untagged_calls' as cause,
    model,
    coalesce(unattributed_usd, 0) as unattributed_usd,
    impact_usd,
    coalesce(
        concat(
            counted(calls) || ' calls in ' || files || ' have no task_id',
            strftime(first_at, ', from %H:%M:%S') || strftime(last_at, ' to %H:%M:%S UTC'), '.'
        ).nullif('.'),
        'Lines that name no provider, or are logged just across midnight, have no task_id.'
    ) as evidence,
    'Log task_id on these calls, or point the source''s `fields.task_id` at where it is now.' as action
from logged
full join billed on (billed.provider, billed.day) = (logged.provider, logged.day)
left join unbilled on (unbilled.provider, unbilled.day) is not distinct from (logged.provider, logged.day)
