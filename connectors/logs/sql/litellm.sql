-- Makes `parsed` from LiteLLM's logs, a row per logging payload or spend row.
create or replace temp view parsed as
with opened as (
    select
        *,
        number(input_tokens) as prompt,
        number(output_tokens) as completion,
        coalesce(prompt, 0) = 0 and coalesce(completion, 0) = 0 as is_empty,
        shaped(metadata, '{"usage_object": {
            "cache_read_input_tokens": "varchar", "cache_creation_input_tokens": "varchar",
            "service_tier": "varchar", "speed": "varchar", "inference_geo": "varchar",
            "server_tool_use": {"web_search_requests": "varchar"},
            "prompt_tokens_details": {
                "cached_tokens": "varchar", "text_tokens": "varchar",
                "cache_write_tokens": "varchar", "cache_creation_tokens": "varchar",
                "cache_creation_token_details": {"ephemeral_1h_input_tokens": "varchar"}
            }
        }}').usage_object as reported
    from fields
),

counted as (
    select
        *,
        number(coalesce(details.cached_tokens, reported.cache_read_input_tokens)) as reads,
        number(coalesce(reported.cache_creation_input_tokens, details.cache_write_tokens, details.cache_creation_tokens))
            as writes,
        -- Up to 1.77.1 cache writes were beside the prompt's count. Those versions have none of these details.
        coalesce(
            details.text_tokens, details.cache_write_tokens, details.cache_creation_tokens,
            details.cache_creation_token_details.ephemeral_1h_input_tokens
        ) is not null and coalesce(reads, 0) + writes <= prompt as has_writes_inside
    from (select *, reported.prompt_tokens_details as details from opened)
    -- These reached no model: a reply from LiteLLM's own cache, a refusal, and the fetching of a stored response.
    where lower(cache_hit) is distinct from 'true'
        and (status = 'failure' and is_empty) is not true
        and regexp_matches(call_type, '^a?(get|list|delete|cancel|retrieve|file|create_file)') is not true
)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(task_id, by_default(session_id)) as task_id,
        if(task_id is null, 2, 0) as task_rank,
        regexp_replace(provider, '^text-completion-|_(converse|text)$', '') as provider,
        -- LiteLLM wraps the id of a Responses call.
        coalesce(
            case when starts_with(request_id, 'resp_bGl0ZWxsbT') then
                nullif(regexp_extract(try(decode(from_base64(request_id[6:]))), 'response_id:([^;]+)', 1), '')
            end,
            request_id
        ) as request_id,
        if(is_empty, null, prompt - coalesce(reads, 0) - if(has_writes_inside, writes, 0)) as input_tokens,
        if(is_empty, null, reads) as cache_read_tokens,
        if(is_empty, null, writes) as cache_write_tokens,
        number(details.cache_creation_token_details.ephemeral_1h_input_tokens) as cache_write_1h_tokens,
        if(is_empty, null, completion) as output_tokens,
        number(reported.server_tool_use.web_search_requests) as web_search_requests,
        reported.service_tier as service_tier,
        reported.speed as speed,
        reported.inference_geo as inference_geo,
        case when call_type = 'call_mcp_tool' then regexp_replace(model, '^MCP: ', '') end as tool,
        case
            when prompt is null and call_type is null then 'the line is not a LiteLLM payload or spend row'
        end as problem
    ),
    if(call_type = 'call_mcp_tool', 'tool', 'call') as kind
from counted;
