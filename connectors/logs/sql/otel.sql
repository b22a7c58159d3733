-- Makes `parsed` from OpenTelemetry, a row per span. All are kept, because traces.sql needs those between a call and its task.
create or replace temp view parsed as
with counted as (
    select
        *,
        number(input_tokens) as prompt,
        coalesce(number(cache_read_tokens), 0) + coalesce(number(cache_write_tokens), 0) as cached,
        coalesce(prompt, 0) <> 0 or coalesce(number(output_tokens), 0) <> 0 or cached <> 0 as has_counts,
        case
            when has_counts then 'call'
            when lower(action) in ('execute_tool', 'tool') then 'tool'
            -- A call that succeeded with no usage was still billed. One that failed with none was refused.
            when has_failed then 'span'
            when lower(action) in ('chat', 'completion', 'text_completion', 'generate_content', 'llm', 'embedding', 'embeddings')
                then 'call'
            when action is null and model is not null then 'call'
            else 'span'
        end as kind
    from fields
)

select * replace (
    instant(timestamp) as timestamp,
    coalesce(task_id, by_default(trace_id)) as task_id,
    case when own_task_id is not null then 0 when task_id is not null then 1 else 2 end as task_rank,
    -- An SDK's own span has the counts as the provider sent them.
    starts_with(library, 'com.anthropic.sdk')::bigint as revision,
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
    -- Most emitters count cached tokens inside the input. Where they cannot fit, this one does not.
    if(has_counts, if(cached > prompt, prompt, prompt - cached), null) as input_tokens,
    if(has_counts, number(cache_read_tokens), null) as cache_read_tokens,
    if(has_counts, number(cache_write_tokens), null) as cache_write_tokens,
    if(has_counts, number(cache_write_1h_tokens), null) as cache_write_1h_tokens,
    if(has_counts, number(output_tokens), null) as output_tokens,
    null::double as web_search_requests,
    case
        when is_foreign then 'the line is not a batch of OTLP/JSON spans'
        when label(trace_id) is null or label(span_id) is null then 'a span has no traceId or spanId'
    end as problem
)
from counted;
