-- Makes `parsed` from Claude Code transcripts. A response has a row for each of its blocks, and its copies merge by message id.
create or replace temp view parsed as
with replies as (
    select *, usage_object(usage) as reported
    from fields
    where type is null or (type = 'assistant' and model is distinct from '<synthetic>') or type = 'result'
),

-- A line gives its own call, one for each advisor that it consulted, and one for each tool that it used.
listed as (
    select
        * exclude (blocks),
        usage_counts(reported) as counts,
        [step for step in reported.iterations if step.type = 'advisor_message'] as advisors,
        [block for block in blocks if block.type = 'tool_use'] as tools
    from replies
),

numbered as (
    select *, unnest(range(-coalesce(len(advisors), 0), coalesce(len(tools), 0) + 1)) as place from listed
),

picked as (
    select *, if(place < 0, advisors[place], null) as advisor, if(place > 0, tools[place], null) as used from numbered
)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(task_id, by_default(coalesce(copied_from, session_id))) as task_id,
        if(getvariable('maps_task'), 0, 1) + if(copied_from is null, 0, 3) as task_rank,
        coalesce(agent, if(is_sidechain = 'true', 'subagent', 'main')) as agent,
        case when place = 0 then model when place < 0 then advisor.model end as model,
        case
            when place = 0 then request_id
            when place < 0 then request_id || ':advisor' || (len(advisors) + place + 1)
            else used.id
        end as request_id,
        used.name as tool,
        if(place = 0, counts.input_tokens, advisor.input_tokens) as input_tokens,
        if(place = 0, counts.cache_read_tokens, advisor.cache_read_input_tokens) as cache_read_tokens,
        if(place = 0, counts.cache_write_tokens, advisor.cache_creation_input_tokens) as cache_write_tokens,
        if(place = 0, counts.cache_write_1h_tokens, null) as cache_write_1h_tokens,
        if(place = 0, counts.output_tokens, advisor.output_tokens) as output_tokens,
        if(place = 0, number(reported.server_tool_use.web_search_requests), null) as web_search_requests,
        reported.service_tier as service_tier,
        if(place = 0, reported.speed, null) as speed,
        reported.inference_geo as inference_geo,
        case
            when type is null then 'the line is not from a Claude Code transcript'
            when timestamp is null and session_id is null
                then 'the output of `claude -p` has no times or final counts: read its transcript instead'
        end as problem
    ),
    if(place > 0, 'tool', 'call') as kind
from picked
where type is distinct from 'result' or session_id is null;
