-- Makes `parsed` from Codex rollouts, a row per usage or tool line. A usage line names no thread or model, so these are
-- carried down from the lines above it.

-- The earliest rollouts give only running totals.
create or replace temp macro growth(name, running, before) as
    {key: name, value: (number(running[name]) - coalesce(number(before[name]), 0))::varchar};

create or replace temp view parsed with (defer_binding) as
with relevant as (
    select
        * exclude (found),
        type = 'session_meta' as is_meta,
        type = 'token_usage_record' as is_record,
        subtype = 'token_count' and (reported is not null or running is not null) as is_count,
        type = 'response_item' and ends_with(subtype, '_call') as is_tool
    from fields
    where type is null or is_meta or is_record or is_count or is_tool or type = 'turn_context'
        or subtype in ('task_started', 'thread_settings_applied')
),

carried as (
    select
        *,
        -- Only the first session_meta is this file's own. Any others are copies of its ancestors'.
        first(if(is_meta, struct_pack(
            task_id, attempt, agent, role, run_id, variant, release, scope_id, api_key_id, labels,
            provider, thread_id, root_id, spawned_by, forked_from, first_own_ordinal
        ), null) ignore nulls) over above as own,
        last(if(is_meta, coalesce(forked_from, spawned_by, thread_id), null) ignore nulls) over above as family,
        count(*) filter (is_meta) over above as generations,
        last(task_id ignore nulls) over above as latest_task_id,
        last(labels ignore nulls) over above as latest_labels,
        last(model ignore nulls) over above as latest_model,
        last(turn_id ignore nulls) over above as turn,
        last(if(subtype = 'thread_settings_applied', coalesce(service_tier, ''), null) ignore nulls) over above as tier,
        lag(running ignore nulls) over (partition by log_id, source_file order by source_line) as before
    from relevant
    window above as (partition by log_id, source_file order by source_line rows unbounded preceding)
),

reports as (
    select
        * exclude (reported, before) replace (latest_model as model),
        case when reported is not null then members_of(reported) when running is not null then [
            growth('input_tokens', running, before),
            growth('cached_input_tokens', running, before),
            growth('cache_write_input_tokens', running, before),
            growth('output_tokens', running, before)
        ] end as members
    from carried
    where type is null or is_record or is_tool or (is_count and (running is null or running is distinct from before))
),

-- New rollouts write each call both ways. The record has the provider's id, so it is the one kept.
calls as (
    from with_counts(reports)
    qualify is_count is not true
        or not bool_or(is_record) over (partition by log_id, source_file, turn, used.input_tokens, used.output_tokens)
)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(own.task_id, latest_task_id, by_default(coalesce(own.root_id, own.spawned_by, own.thread_id))) as task_id,
        -- A fork replays its parent's calls, which stay the parent's.
        if(getvariable('maps_task'), 0, 1) + if(own.forked_from is null, 0, 2 + generations) as task_rank,
        own.attempt as attempt,
        coalesce(own.agent, if(own.spawned_by is null, 'main', 'subagent')) as agent,
        own.role as role,
        own.run_id as run_id,
        own.variant as variant,
        own.release as release,
        labels_over(own.labels, latest_labels) as labels,
        own.scope_id as scope_id,
        own.api_key_id as api_key_id,
        if(getvariable('source_provider') is null, coalesce(own.provider, 'openai'), null) as provider,
        if(is_tool, null, model) as model,
        tier as service_tier,
        -- A replayed count keeps its turn and its running total.
        case
            when is_count then
                coalesce(turn, family, log_head)
                || ':' || try_cast(running.input_tokens as bigint) || ':' || try_cast(running.output_tokens as bigint)
            else request_id
        end as request_id,
        if(is_tool, coalesce(tool, subtype[:-6]), null) as tool,
        case when type is null then 'the line is not from a Codex rollout' end as problem
    ),
    used.names_counts as has_counts,
    if(is_tool, 'tool', 'call') as kind
from calls
where source_line > known_lines and (type is null or (
    (used.names_counts and used.is_empty) is not true
    and (number(ordinal) < try_cast(own.first_own_ordinal as double)) is not true
    and starts_with(turn, 'external-import-turn-') is not true
));
