-- Makes `parsed` from Claude Code transcripts. A response has a row for each of its blocks, and its copies merge by message id.
create or replace temp view parsed with (defer_binding) as
with replies as (
    select *, members_of(usage) as members
    from fields
    where type is null or (type = 'assistant' and model is distinct from '<synthetic>') or type = 'result'
),

-- A line gives its calls, and a row for each tool that it used.
listed as (
    select * exclude (blocks), [block for block in blocks if block.type = 'tool_use' and is_own] as tools
    from with_counts(replies)
),

numbered as (select *, unnest(range(coalesce(len(tools), 0) + 1)) as place from listed),

picked as (select *, if(place > 0, tools[place], null) as called from numbered)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(task_id, by_default(coalesce(copied_from, session_id))) as task_id,
        if(getvariable('maps_task'), 0, 1) + if(copied_from is null, 0, 3) as task_rank,
        coalesce(agent, if(is_sidechain = 'true', 'subagent', 'main')) as agent,
        if(place = 0, model, null) as model,
        if(place = 0, request_id, called.id) as request_id,
        called.name as tool,
        case
            when type is null then 'the line is not from a Claude Code transcript'
            when session_id is null and (timestamp is null or stream_id is not null)
                then 'the line is from the output of `claude -p`, which format = "agent-sdk" reads'
        end as problem
    ),
    place = 0 and not used.is_empty as has_counts,
    if(place > 0, 'tool', 'call') as kind
from picked
where type is distinct from 'result' or session_id is null;
