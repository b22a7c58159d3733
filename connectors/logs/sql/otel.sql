-- Makes `parsed` from OpenTelemetry, a row per span. All are kept, because traces.sql needs those between a call and its task.
create or replace temp view parsed with (defer_binding) as
with named as (
    select
        * replace (
            if(is_event, coalesce(nullif(trace_id, ''), claude_session, span_id), trace_id) as trace_id,
            if(is_claude, coalesce(model, claude_model), model) as model,
            if(is_event, coalesce(run_id, claude_session), run_id) as run_id,
            -- A call's event and its span share this id.
            if(is_claude, coalesce(claude_request, request_id), request_id) as request_id
        )
    from (select *, is_event or starts_with(library, 'com.anthropic.claude_code') as is_claude from fields)
),

counted as (
    select
        *,
        coalesce(not used.is_empty, false) as has_counts,
        case
            when has_counts then 'call'
            when lower(action) in ('execute_tool', 'tool', 'ai.toolcall') then 'tool'
            -- A call that succeeded with no usage was still billed. One that failed with none was refused.
            when has_failed then 'span'
            when lower(action) in ('chat', 'completion', 'text_completion', 'generate_content', 'llm', 'embedding', 'embeddings')
                then 'call'
            when (action is null or starts_with(action, 'ai.')) and model is not null then 'call'
            else 'span'
        end as kind
    from with_counts(named)
)

select * replace (
    instant(timestamp) as timestamp,
    coalesce(task_id, by_default(if(is_event, coalesce(claude_session, trace_id), trace_id))) as task_id,
    case when own_task_id is not null then 0 when task_id is not null then 1 when is_claude and not is_event then 3 else 2 end as task_rank,
    -- An SDK's own span has the counts as the provider sent them. An agent's span only adds up those of its calls.
    case
        when starts_with(library, 'com.anthropic.sdk') then 1
        when lower(action) in ('invoke_agent', 'invoke_workflow', 'agent', 'chain', 'workflow') then -1
        else 0
    end as revision,
    -- Frameworks put their own names here, and a client library names its maker whoever it talks to.
    case
        when ends_with(server, 'openrouter.ai') then 'openrouter'
        when provider ilike '%bedrock%' or lower(provider) = 'aws' then 'bedrock'
        when provider ilike 'az%' then 'azure'
        when regexp_matches(provider, '(?i)^(openai|anthropic)\b') then lower(split_part(provider, '.', 1))
        when not regexp_matches(provider, '(?i)^(gemini|gcp\.vertex\.agent|langchain|strands|crewai|pydantic|litellm)')
            then lower(provider)
    end as provider,
    if(kind = 'tool', tool, null) as tool,
    case when has_failed then coalesce(error, '') end as error,
    -- Up to version 4, Vercel's AI SDK left the cache out of the usage.
    case when regexp_matches(provider_metadata, '"cache\w*Tokens":\s*[1-9]') and used.cache_read_tokens + used.cache_write_tokens = 0
        then 'its cache counts are only in its provider''s metadata'
    end as doubt,
    case
        when len(shared.keys) = 0 then labels
        else labels_over(labels, '{"(resource fields)":' || nullif(resource_fields, '{}') || '}')
    end as labels,
    case
        when is_foreign then 'the line is not a batch of OTLP/JSON spans or events'
        when label(trace_id) is null or label(span_id) is null then 'a span has no traceId or spanId'
    end as problem
)
from counted;
