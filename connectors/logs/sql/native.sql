-- Makes `parsed` from tieout's own format, a row per line. A usage object with counts in it wins over the flat fields.
create or replace temp view parsed with (defer_binding) as
with reported as (
    select
        * exclude (line_text),
        members_of(usage) as members,
        -- An application's other lines. One that has a task and says nothing else is more likely a call that went wrong.
        case when coalesce(model, input_tokens, usage, fault) is null then not hints_at_call(line_text) end as hints_at_none,
        case when hints_at_none then
            if(task_id is null, regexp_matches(line_text, '^\s*\{'), regexp_matches(line_text, '"(msg|message|level|levelname|severity)"\s*:'))
        end as is_ordinary,
        -- A count that is left out is 0. One that is blank, or under another name, is not known.
        case
            when input_tokens <> '' and coalesce(output_tokens, '') = '' then has_output(model)
                and regexp_matches(line_text, '(?i)"((output|completion|response|candidates)_?tok|tokens?_?out)')
            when output_tokens <> '' and coalesce(input_tokens, '') = ''
                then regexp_matches(line_text, '(?i)"((input|prompt|request)_?tok|tokens?_?in)')
        end as lacks_count
    from fields
),

counted as (
    select
        * replace (
            instant(coalesce(timestamp, broken_at)) as timestamp,
            coalesce(label(tool), case when starts_with(tool, '{') then try(tool ->> 'name') end) as tool,
            if(is_own, tool_fees_usd, null) as tool_fees_usd,
            if(is_own, web_search_requests, null) as web_search_requests
        ),
        coalesce(not used.is_empty, false) as has_counts
    from with_counts(reported)
    -- tieout.tagging once wrote an advisor's line after the reply's own, whose usage has the advisor too.
    where case when contains(usage, 'advisor_message') then
        (text_at(usage, '/type') = 'advisor_message' and regexp_matches(request_id, ':\d+$')) is not true
    else true end
),

sorted as (
    select
        *,
        case
            when lower(event) = 'outcome' then 'outcome'
            when tool is not null and not has_counts and coalesce(number(input_tokens), 0) + coalesce(number(output_tokens), 0) = 0
                then 'tool'
            when has_counts or used.names_counts or used.doubt is not null then 'call'
            when input_tokens <> '' or output_tokens <> '' or cache_read_tokens <> '' or cache_write_tokens <> '' then 'call'
            when model <> '' then 'call'
            when regexp_matches(action, '(?i)llm|model|chat|completion|generat|infer|prompt')
                then 'call'
            when tool_fees_usd <> '' then 'tool'
            when action <> '' then 'activity'
            when lower(trim(result)) in ('accepted', 'rejected', 'failed') then 'outcome'
            when result <> '' and event is null then 'outcome'
            when event is not null then 'event'
        end as kind
    from counted
)

select * replace (
    -- The request id on a tool's line is that of the call which asked for it.
    if(kind = 'call', request_id, null) as request_id,
    if(kind is null and hints_at_none, null, task_id) as task_id,
    case when coalesce(error, status) is not null then
        nullif(concat_ws(
            ' ',
            if(regexp_full_match(error, '(?i)false|none|null|0|\{\}|\[\]|'), null, error),
            if(regexp_full_match(status, '[45]\d\d(\.0)?'), status, null)
        ), '')
    end as error,
    case
        when has_counts then null
        when lacks_count then 'its count of input or output is blank, or under a name that is not mapped'
        when coalesce(other_reads, other_writes, total) is null then null
        when number(other_reads) > 0 and coalesce(number(cache_read_tokens), 0) = 0
            or number(other_writes) > 0 and coalesce(number(cache_write_tokens), number(cache_write_1h_tokens), 0) = 0
            then 'it has cache counts under names that only a `usage` may have'
        when number(total) - number(input_tokens) - coalesce(number(output_tokens), 0)
            > coalesce(number(cache_read_tokens), 0) + coalesce(number(cache_write_tokens), 0)
            then 'its counts do not come to its stated total'
    end as doubt
)
from sorted
where (is_ordinary and (kind is null or (kind = 'event' and task_id is null))) is not true;
