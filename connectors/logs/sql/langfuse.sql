-- Makes `parsed` from Langfuse's exports, a row per observation. One generation can wrap another, so those of a trace are
-- kept as spans, for traces.sql.
create or replace temp view parsed with (defer_binding) as
with observations as (
    select
        *,
        upper(trim(type)) in ('GENERATION', 'EMBEDDING') as is_generation,
        upper(trim(type)) = 'TOOL' as is_tool,
        label(trace_id) is not null and label(request_id) is not null as is_traced,
        case when is_generation then members_of(usage) end as members
    from fields
),

sorted as (
    select
        *,
        case
            when is_tool then 'tool'
            when is_generation and (level is distinct from 'ERROR' or not used.is_empty) then 'call'
            else 'span'
        end as kind
    from with_counts(observations)
)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(task_id, by_default(session_id)) as task_id,
        if(task_id is null, 2, 0) as task_rank,
        greatest(epoch_ms(instant(updated_at)), 0) as revision,
        if(is_traced, trace_id, null) as trace_id,
        if(is_traced, request_id, null) as span_id,
        if(is_traced, parent_span_id, null) as parent_span_id,
        if(is_tool, tool, null) as tool,
        case when level = 'ERROR' then coalesce(error, '') end as error,
        text_at(parameters, '/service_tier') as service_tier,
        case when type is null then 'the line is not a Langfuse observation' end as problem
    ),
    not used.is_empty as has_counts
from sorted
where type is null or kind <> 'span' or is_traced;
