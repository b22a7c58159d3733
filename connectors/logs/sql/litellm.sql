-- Makes `parsed` from LiteLLM's logs, a row per logging payload or spend row.
create or replace temp view parsed with (defer_binding) as
with opened as (
    select
        *,
        shaped(metadata, '{
            "usage_object": "varchar", "cost_breakdown": {"service_tier": "varchar"}, "error_information": {"error_code": "varchar"}
        }') as details,
        ends_with(call_type, 'retrieve_batch') as is_batch
    from fields
),

reported as (
    select
        * replace (
            coalesce(
                -- LiteLLM wraps the id of a Responses call.
                case when starts_with(request_id, 'resp_bGl0ZWxsbT') then
                    nullif(regexp_extract(try(decode(from_base64(request_id[6:]))), 'response_id:([^;]+)', 1), '')
                end,
                if(is_batch, replace(request_id, '_batch_cost', ''), request_id)
            ) as request_id
        ),
        list_concat(
            [{key: 'prompt_tokens', value: nullif(prompt, '0')}, {key: 'completion_tokens', value: completion}],
            members_of(coalesce(details.usage_object, usage))
        ) as members
    from opened
),

-- These reached no model: a reply from LiteLLM's own cache, a refusal, and the fetching of a stored response. A batch's
-- tokens are on the row that found it finished.
counted as (
    from with_counts(reported)
    where lower(cache_hit) is distinct from 'true'
        and ((status = 'failure' or is_batch) and used.is_empty) is not true
        and (is_batch or regexp_matches(call_type, '^a?(get|list|delete|cancel|retrieve|file|create_(file|batch))') is not true)
)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(task_id, by_default(session_id)) as task_id,
        if(task_id is null, 2, 0) as task_rank,
        regexp_replace(provider, '^text-completion-|_(converse|text)$', '') as provider,
        if(is_batch, 'batch', coalesce(details.cost_breakdown.service_tier, service_tier)) as service_tier,
        case when status = 'failure' then coalesce(error, details.error_information.error_code, '') end as error,
        case when call_type = 'call_mcp_tool' then regexp_replace(model, '^MCP: ', '') end as tool,
        case
            when prompt is null and call_type is null then 'the line is not a LiteLLM payload or spend row'
        end as problem
    ),
    not used.is_empty as has_counts,
    if(call_type = 'call_mcp_tool', 'tool', 'call') as kind
from counted;
