-- A row per amount and release. An amount whose calls name a release is that one's. Any other is split by the list value
-- of the work behind it.
with work as (
    select
        task_id, attempt, day, release, run_id, source_file, first_at,
        unnest(['input', 'cache_read', 'cache_write', 'output', 'web_search', 'tool_fees']) as component,
        unnest([
            input_tokens * input_pico, cache_read_tokens * cache_read_pico, cache_write_tokens * cache_write_pico,
            output_tokens * output_pico, web_search_requests, to_pico(tool_fees_usd)
        ]) as weight
    from (
        select * exclude (input_usd, cache_read_usd, cache_write_usd, output_usd),
            coalesce(to_pico(columns('^(input|cache_read|cache_write|output)_usd$')), 1000000) as '\1_pico'
        from priced_groups
        semi join rerun_tasks using (task_id)
    )
    union all by name
    select task_id, attempt, day, release, run_id, source_file, first_at, 'tool_fees' as component, to_pico(tool_fees_usd) as weight
    from tool_calls
    semi join rerun_tasks using (task_id)
    union all by name
    select task_id, attempt, day, release, run_id, source_file, first_at, 'steps' as component, coalesce(model_calls, 1) as weight
    from rerun_work
),

weights as (
    select task_id, attempt, day, release, component, sum(weight) as weight
    from with_release('work', first_at)
    where weight > 0
    group by all
),

-- An amount with no attempt is matched to all the task's work.
choices as (
    from weights
    union all
    select task_id, null, day, release, component, sum(weight) from weights group by task_id, day, release, component
),

amounts as (
    select *, row_number() over (order by task_id, attempt, day, model, component, kind, doubt, usd, caller_id) as amount_id
    from task_amounts
    semi join rerun_tasks using (task_id)
    left join (select task_id, caller_id, min(release) as own_release from rerun_work group by all) using (task_id, caller_id)
),

nearest as (
    select amount_id, release, weight
    from amounts
    join choices on amounts.task_id = choices.task_id and amounts.attempt is not distinct from choices.attempt
    qualify rank() over (
        partition by amount_id
        order by
            (choices.release = own_release) is not true,
            abs(filed_day(amounts.day) - filed_day(choices.day)),
            (replace(base_of(amounts.component), '_1h', '') = choices.component) is not true,
            coalesce(doubt in ('fitted_by_time', 'unknown_usage'), amounts.kind in ('timestamp', 'low', 'high') or amounts.usd is null)
                <> (choices.component = 'steps')
    ) = 1
)

select
    {task_id: task_id, release: release} as task_id, attempt, day, model, component, kind, doubt,
    to_usd(share(to_pico(usd), weight, sum(weight) over (amount order by release), sum(weight) over amount)) as usd
from (select amount_id, release, sum(weight) as weight from nearest group by all)
join amounts using (amount_id)
window amount as (partition by amount_id)
