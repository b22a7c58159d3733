-- A row per model and day with calls that lost their usage, or steps that no spend could be joined to. A log of times
-- alone is no finding, unless its clock is hours off.
-- Empty without rows in: step_results; open_activity
with found as (
    select provider, day, model, task_id, source_file, is_placed, hours_off, steps
    from step_results
    where (is_lost or not is_placed or hours_off <> 0)
        and (provider is null or (provider, day) in (select (provider, day) from bill_days where billed_usd is not null))
    union all by name
    select provider, day, model, task_id, source_file, false as is_placed, count(*) as steps
    from open_activity
    where is_model_call and (day is null or is_subscription) and is_among(day, 'target_days')
    group by all
),

placed as (
    select found.provider, found.day, found.model, sum(allocated_usd) as impact_usd
    from (select distinct provider, day, model, task_id from found where is_placed) as found
    join allocations as share
        on (share.day, share.task_id, method) = (found.day, found.task_id, 'timestamp') and agree(share.provider, found.provider)
    -- A task's dollars are counted once, under the first of its models.
    where found.model is not distinct from (
        select min(model) from found as other where (other.day, other.task_id) = (found.day, found.task_id)
    )
    group by all
),

described as (
    select
        provider, day, model,
        concat(
            counted(sum(steps)), if(sum(steps) = 1, ' call in ', ' calls in '), some_of(list_sort(list(distinct source_file))),
            ' came with no token counts', ' (' || nullif(some_of(list_sort(list(distinct task_id) filter (task_id is not null))), '') || ')', '.',
            ' Placed by time: ' || counted(sum(steps) filter (is_placed)) || '.',
            ' Cost unknown: ' || counted(sum(steps) filter (not is_placed)) || '.',
            ' The times fit the bill when moved by ' || printf('%+g', nullif(max(hours_off), 0)) || ' hours.'
        ) as evidence,
        case
            when max(hours_off) <> 0 then 'Set `timezone` on the log source, or log each time with its offset.'
            else 'Log the usage of every call. A streamed or interrupted reply is the usual cause.'
                || if(bool_and(is_placed), '', ' For a log of times alone, set the source''s `api_key_ids`.')
        end as action
    from found
    group by provider, day, model
)

select
    described.*,
    'unknown_usage' as cause,
    0 as unattributed_usd,
    impact_usd
from described
left join placed on (placed.provider, placed.day, placed.model) is not distinct from (described.provider, described.day, described.model)
