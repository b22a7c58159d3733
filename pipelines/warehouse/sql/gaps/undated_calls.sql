-- A row per model with calls that have no timestamp.
-- Empty without rows in: target_days where day = filed_day(null)
with valued as (
    select provider, model, sum(estimated_usd) as impact_usd
    from estimates
    where reason = 'undated_calls'
    group by all
),

logged as (
    select provider, model, sum(calls) as calls, some_of(list_sort(list(source_file))) as files
    from (
        select provider, model, source_file, sum(sign * calls) as calls
        from open_groups
        where day is null and not is_subscription and filed_day(null) in (from target_days)
        group by all
    )
    where calls > 0
    group by all
)

select
    logged.provider,
    null as day,
    'undated_calls' as cause,
    logged.model,
    0 as unattributed_usd,
    impact_usd,
    format('{} in {} came with no timestamp, and can claim no day''s bill.', if(calls = 1, '1 call', counted(calls) || ' calls'), files) as evidence,
    'Log a timestamp, or point a native source''s `fields.timestamp` at it. For `agent-sdk`, put the date in the file''s name. Until then their billed dollars show as unlogged usage.' as action
from logged
left join valued on (valued.provider, valued.model) is not distinct from (logged.provider, logged.model)
