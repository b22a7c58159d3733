-- A step is an activity line that stands for a model call. Where a task's calls are logged, its other actions do not.
create or replace temp table steps as
with nearby as (
    select *
    from activity
    anti join (from requested_calls where is_paid) using (request_id)
    where day between $day - 1 and $day + 1 and not is_subscription
),

counted_work as (from call_groups where day between $day - 1 and $day + 1),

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
        keys: if(api_key_id is null, source_keys::json::varchar[], [api_key_id]),
        scopes: if(scope_id is null, source_scopes::json::varchar[], [scope_id]),
        is_lost: coalesce(own.calls, others.calls) is not null
    } as profile,
    coalesce(own.dearest_usd, others.dearest_usd) as dearest_usd,
    coalesce(own.typical_usd, others.typical_usd) as typical_usd
from (
    select *, avg(seconds_before) over (partition by task_id, attempt order by earlier_steps) as pace from numbered
) as step
cross join (select coalesce(median(seconds_before), 0) as usual_seconds from numbered)
left join (select distinct model, provider, day, model_key from prices where day between $day - 1 and $day + 1) as price
    on (price.model, price.day) = (step.model, step.day) and price.provider is not distinct from step.provider
left join peers as own on own.task_id = step.task_id and own.provider is not distinct from step.provider
left join peers as others
    on others.is_file and others.source_file = step.source_file and task_steps <= 2 and others.calls >= task_steps
    and others.calls * 2 >= file_steps
where second between -300 and 86400 + 300;

-- A tag has already paid for its own task's steps that could have used it, and for any that could have used nothing else.
delete from steps
where step_id in (
    select step_id
    from steps
    join parts as part on part.tagged_task = steps.task_id and agree(part.provider, steps.provider)
    where part.day = $day and agree(part.model_key, profile.model_key) and (
        own_task <> ''
        or profile.keys is null and (profile.scopes is null or part.scope_id is null or part.scope_id = part.scope_name)
        or is_named(profile.keys, part.api_key_id, part.api_key_name)
        or profile.keys is null and is_named(profile.scopes, part.scope_id, part.scope_name)
        -- Console downloads name keys where logs give their ids.
        or part.api_key_id = part.api_key_name and profile.keys[1] not in (
            select api_key_id from parts where day = $day and api_key_id is not null
        )
    )
    union all
    select step_id
    from (select step_id, provider, unnest(sole_handles(profile.keys, profile.scopes)) as handle from steps) as step
    join (
        select distinct provider, handle from part_handles join parts using (part_id) where is_first_pass and day = $day
    ) as tag on tag.handle = step.handle and agree(tag.provider, step.provider)
);

select count(*) from steps;
