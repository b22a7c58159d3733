-- A row per step near the day: an activity line that stands for a model call. Where a task's calls are logged, its other
-- actions do not.
with nearby as (
    from open_activity where day between $day - 1 and $day + 1 and not is_subscription
),

counted_work as (from call_groups where day between $day - 1 and $day + 1),

-- A task whose steps are as many as the calls that another file has for it, as a gateway's does, has logged them twice.
counted_elsewhere as (
    select task_id, source_file
    from (select task_id, source_file, count(*) as steps from nearby where is_model_call group by all) as own
    anti join counted_work using (task_id, source_file)
    join (select task_id, sum(calls) as calls from counted_work group by all) using (task_id)
    where steps between greatest(2, 0.8 * calls) and calls
),

numbered as (
    select
        *,
        row_number() over attempt - 1 as earlier_steps,
        busy_seconds(timestamp - lag(timestamp) over attempt) as seconds_before,
        busy_seconds(lead(timestamp) over attempt - timestamp) as seconds_after,
        count(*) over (partition by task_id) as task_steps,
        count(*) over (partition by source_file) as file_steps
    from (
        from nearby
        anti join counted_elsewhere using (task_id, source_file)
        where is_model_call or not exists (from counted_work where counted_work.task_id = nearby.task_id)
        qualify is_model_call or not bool_or(is_model_call) over (partition by task_id, attempt)
    )
    window attempt as (partition by task_id, attempt order by timestamp, source_file, source_line)
),

-- A step among calls that do have counts is a call that lost its usage. Those calls say what it could have cost.
peers as (
    select
        task_id, provider, source_file,
        grouping(task_id) = 1 as is_file,
        count(*) as calls,
        max(list_usd)::double as dearest_usd,
        sum(list_usd)::double / count(list_usd) as typical_usd
    from calls
    where exists (from numbered) and day between $day - 1 and $day + 1 and provider is not null
    group by grouping sets ((task_id, provider), (task_id), (source_file))
)

select
    row_number() over () as step_id,
    step.* exclude (api_key_id, scope_id),
    seconds_into($day, timestamp) as second,
    -- A long reply takes long, whichever end of the call is stamped. History is the earlier steps, each as large as
    -- this attempt's pace suggests, and it levels off as agents trim it.
    1 + 0.3 * (coalesce(seconds_before, usual_seconds) + coalesce(seconds_after, usual_seconds)) as reply_size,
    30 * (1 - exp(-earlier_steps / 30)) * (0.3 + 0.15 * coalesce(pace, usual_seconds)) as history_size,
    {
        provider: step.provider,
        model_key: model_key,
        keys: usable(api_key_id, source_keys),
        scopes: usable(scope_id, source_scopes),
        source_keys: source_keys,
        source_scopes: source_scopes,
        -- Such a fee could claim no tool's line, so it stands in for that line.
        has_unrouted_fee: bool_or(step.provider is null and coalesce(tool_fees_usd > 0, false)) over (partition by step.task_id),
        is_lost: coalesce(own.calls, others.calls) is not null
    } as terms,
    coalesce(own.dearest_usd, others.dearest_usd) as dearest_usd,
    coalesce(own.typical_usd, others.typical_usd) as typical_usd
from (
    select *, avg(seconds_before) over (partition by task_id, attempt order by earlier_steps) as pace from numbered
) as step
cross join (select coalesce(median(seconds_before), 0) as usual_seconds from numbered)
left join model_keys as price
    on (price.model, price.day) = (step.model, step.day) and price.provider is not distinct from step.provider
left join peers as own on own.task_id = step.task_id and own.provider is not distinct from step.provider
left join peers as others
    on others.is_file and others.source_file = step.source_file and task_steps <= 2 and others.calls >= task_steps
    and others.calls * 2 >= file_steps
