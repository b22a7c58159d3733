-- Makes `parsed` from Gemini CLI's sessions, a row per reply and per tool call. A reply is written again whenever it
-- changes, and its copies merge by id. One that was rewound was still billed.
create or replace temp view parsed with (defer_binding) as
with carried as (
    select
        * exclude (found),
        first(if(session_id is null, null, struct_pack(
            session_id, session_kind, task_id, attempt, agent, role, run_id, variant, release, scope_id, api_key_id, labels
        )) ignore nulls) over (partition by log_id, source_file order by source_line) as own
    from fields
),

replies as (
    select *, case when tokens is not null then [
        {
            key: coalesce(map {
                'input': 'promptTokenCount', 'output': 'candidatesTokenCount', 'cached': 'cachedContentTokenCount',
                'thoughts': 'thoughtsTokenCount', 'tool': 'toolUsePromptTokenCount', 'total': 'totalTokenCount'
            }[member.key], member.key),
            value: member.value
        }
        for member in members_of(tokens)
    ] end as members
    from carried
    where source_line > known_lines and (type = 'gemini' or stats is not null or coalesce(type, session_id, change) is null)
),

numbered as (select *, unnest(range(coalesce(len(tools), 0) + 1)) as place from with_counts(replies)),

picked as (select *, if(place > 0, tools[place], null) as called from numbered)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        -- A sub-agent's file is in a folder that is named after its parent's session.
        coalesce(task_id, own.task_id, by_default(coalesce(
            nullif(regexp_extract(source_file, 'chats/([0-9a-f-]{36})/[^/]+$', 1), ''), own.session_id
        ))) as task_id,
        if(getvariable('maps_task'), 0, 1) as task_rank,
        own.attempt as attempt,
        coalesce(own.agent, if(own.session_kind = 'subagent', 'subagent', 'main')) as agent,
        own.role as role,
        own.run_id as run_id,
        own.variant as variant,
        own.release as release,
        labels_over(own.labels, labels) as labels,
        own.scope_id as scope_id,
        own.api_key_id as api_key_id,
        if(place = 0, model, null) as model,
        if(place = 0, request_id, request_id || ':' || coalesce(called.id, place::varchar)) as request_id,
        called.name as tool,
        case
            when stats is not null then 'the output of `gemini -p` repeats its session''s file, so read that instead'
            when type is null then 'the line is not from a Gemini CLI session'
        end as problem
    ),
    place = 0 and not used.is_empty as has_counts,
    if(place > 0, 'tool', 'call') as kind
from picked
-- A reply's tool calls can be a message of their own, with no tokens.
where place > 0 or tokens is not null or type is distinct from 'gemini' or (model is not null and coalesce(len(tools), 0) = 0);
