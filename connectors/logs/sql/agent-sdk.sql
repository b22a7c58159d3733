-- Makes `parsed` from the Claude Agent SDK's messages: a row per model of each result, per reply and per tool call.
-- A result holds running totals, so results and replies are kept as spans of their session, for sessions.sql to settle.

-- The file's name. Where every run's file has the same name, the folders that lead to it, from the source's `$folder` on.
create or replace temp macro stem_of(file) as
    regexp_replace(parse_filename(file), '(?i)(\.(jsonl?|ndjson|log|txt|parquet|csv|gz|zst|bz2))+$', '');
create or replace temp macro task_of(file, folder) as coalesce(
    case when regexp_full_match(stem_of(file), '(?i)(claude|execution|output|out|results?|stream|run|log|[-_.])+') then
        nullif(array_to_string(parse_path(file)[coalesce(list_position(parse_path(file), folder), -2):-2], '/'), '')
    end,
    stem_of(file)
);

-- The last date in a path, with its time if it has one, and else at noon.
create or replace temp macro time_in(file) as [
    concat_ws('-', part.y, part.m, part.d) || 'T'
        || if(part.h = '', '12:00:00', concat_ws(':', part.h, part.i, lpad(part.s, 2, '0')) || part.z)
    for part in [regexp_extract(
        file,
        '.*(?:^|[^[:alnum:]])(20[2-9]\d)-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])'
            || '(?:[T_ -]([01]\d|2[0-3])[-:]?([0-5]\d)(?:[-:]?([0-5]\d))?(Z?))?(?:[^[:alnum:]]|$)',
        ['y', 'm', 'd', 'h', 'i', 's', 'z']
    )] if part.y <> ''
][1];

create or replace temp macro tokens_in(usage, names) as list_sum([coalesce(try_cast(text_at(usage, '/' || name) as double), 0) for name in names]);
create or replace temp macro model_tokens(usage) as
    tokens_in(usage, ['inputTokens', 'cacheReadInputTokens', 'cacheCreationInputTokens', 'outputTokens']);

create or replace temp view parsed with (defer_binding) as
with relevant as (
    select
        * exclude (found) replace (if(transcript_id is null, problem, 'the line is from a transcript, which format = "claude-code" reads') as problem),
        coalesce(type = 'result' or (type is null and coalesce(by_model, turns) is not null), false) as is_result,
        coalesce(type = 'assistant' and model is distinct from '<synthetic>', false) as is_reply
    from fields
    where type is distinct from 'stream_event'
),

carried as (
    select
        * replace (
            last(coalesce(timestamp, broken_at) ignore nulls) over above as timestamp,
            -- Messages about background work have a `task_id` too, which is not the user's.
            last(if(is_result or is_reply or subtype = 'init', task_id, null) ignore nulls) over above as task_id,
            last(labels ignore nulls) over above as labels,
            last(attempt ignore nulls) over above as attempt,
            last(agent ignore nulls) over above as agent,
            last(role ignore nulls) over above as role,
            last(variant ignore nulls) over above as variant,
            last(release ignore nulls) over above as release,
            last(scope_id ignore nulls) over above as scope_id,
            last(api_key_id ignore nulls) over above as api_key_id,
            last(provider ignore nulls) over above as provider
        ),
        last(if(type = 'system', first_model, null) ignore nulls) over above as main_model,
        -- A new process begins with an `init`.
        result_index <> '0'
            or count(*) filter (subtype = 'init') over above between 1 and count(*) filter (is_result) over above - 1 as goes_on,
        -- Up to this version a new process counted from zero, even where it resumed a session.
        try_cast(string_split(last(version ignore nulls) over above, '.') as int[]) < [2, 1, 277]
            and count(*) filter (is_result) over above = 1 as is_fresh
    from relevant
    window above as (partition by log_id, source_file, session_id order by source_line rows unbounded preceding)
),

-- A result's own `usage` is its last turn's, without sub-agents. It alone has the cache's lifetimes and the speed.
results as (
    select
        *,
        tokens_in(own_usage, ['input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens', 'output_tokens']) as own_tokens,
        case when is_result then [
            {tokens: model_tokens(each.value), model: each.key, usage: each.value} for each in members_of(by_model)
        ] end as models
    from carried
    where source_line > known_lines and (is_result or is_reply or type is null)
),

by_models as (
    select
        *,
        list_sum([each.tokens for each in models]) - own_tokens as other_tokens,
        coalesce(
            [each.model for each in models if each.model = main_model and each.tokens >= own_tokens][1], list_max(models).model
        ) as own_model,
        unnest(if(len(models) > 0, models, [null])) as total
    from results
),

reports as (
    select
        * replace (
            coalesce(total.model, model, main_model) as model,
            if(is_result, concat_ws(':', 'result', coalesce(uuid, hash(session_id, by_model, own_usage)::varchar), total.model), request_id) as request_id
        ),
        is_result and (total is null or total.model = own_model) as is_main,
        case
            when total is not null then members_of(total.usage)
            when is_result then [member for member in members_of(own_usage) if member.key <> 'iterations']
            else members_of(usage)
        end || [
            member for member in coalesce(members_of(if(total.model = own_model, own_usage, null)), [])
            if member.key in ('service_tier', 'speed', 'inference_geo')
        ] as members
    from by_models
),

listed as (
    select * exclude (blocks), [block for block in blocks if block.type = 'tool_use' and is_own] as tools
    from with_counts(reports)
    where not (is_result and coalesce(used.is_empty, false))  -- a crash leaves zeros
),

numbered as (select *, unnest(range(coalesce(len(tools), 0) + 1)) as place from listed),

picked as (select *, if(place > 0, tools[place], null) as called from numbered)

select
    * replace (
        instant(coalesce(timestamp, time_in(source_file))) as timestamp,
        coalesce(task_id, by_default(task_of(source_file, source_folder))) as task_id,
        if(task_id is null, 2, 0) as task_rank,
        if(place = 0, model, null) as model,
        if(place = 0, request_id, called.id) as request_id,
        called.name as tool,
        coalesce(session_id, log_head) as trace_id,
        if(place = 0, coalesce(request_id, log_head || ':' || source_line), null) as span_id,
        -- The most that a result can have taken over from earlier ones: all of it, if its process has given one before.
        case when is_result then try_cast(case
            when goes_on then other_tokens + own_tokens
            when is_fresh or session_id is null then 0
            else greatest(other_tokens, 0)
        end as bigint) end as revision,
        case when is_result and used is not null then struct_update(
            used,
            cache_write_1h_tokens := case when is_main then [
                least(tokens, used.cache_write_tokens)
                for tokens in [try_cast(text_at(own_usage, '/cache_creation/ephemeral_1h_input_tokens') as double)] if tokens is not null
            ][1] end,
            summed_prompts := if(turns = '1' and is_main and coalesce(total.tokens <= own_tokens, true), null, greatest(try_cast(turns as integer), 2)),
            doubt := coalesce(used.doubt, case
                when total is null then 'its result has no modelUsage, so sub-agents and helper models are left out'
                when is_main and spawned = '0' and not coalesce(is_fresh, false)
                    and used.cache_read_tokens > tokens_in(own_usage, ['cache_read_input_tokens'])
                    then 'it may hold the totals of a session that it resumed or forked'
            end)
        ) else used end as used,
        coalesce(problem, case when type is null and not is_result then 'the line is not a message of the Claude Agent SDK' end) as problem
    ),
    place = 0 and (used.names_counts or not used.is_empty) as has_counts,
    if(place > 0, 'tool', 'call') as kind
from picked;
