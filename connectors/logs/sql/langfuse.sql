-- Makes `parsed` from Langfuse's exports, a row per observation. The keys of `usage_details` vary by integration, and are
-- meant not to overlap.
create or replace temp macro counts_named(entries, pattern) as
    [number(entry.value) for entry in entries if regexp_full_match(entry.key, pattern)];

create or replace temp view parsed as
with observations as (
    select *, map_entries(shaped(usage, '"map(varchar, varchar)"')) as entries
    from fields
    where type is null or upper(trim(type)) in ('GENERATION', 'EMBEDDING', 'TOOL')
),

counted as (
    select
        *,
        list_max(counts_named(entries, 'input|input_tokens|prompt_tokens')) as prompt,
        list_max(counts_named(entries, 'output|output_tokens|completion_tokens')) as completion,
        list_max(counts_named(entries, 'total|total_tokens')) as total,
        coalesce(list_max(counts_named(entries, '.*cache(d|_read).*')), 0) as reads,
        list_max(counts_named(entries, '.*(cache|ephemeral).*_1h.*')) as long_writes,
        coalesce(greatest(
            list_max(counts_named(entries, '(input_)?cache_(creation|write)(_input)?(_tokens)?')),
            coalesce(list_max(counts_named(entries, '.*(cache|ephemeral).*_5m.*')), 0) + coalesce(long_writes, 0)
        ), 0) as writes,
        coalesce(list_sum(counts_named(entries, 'input_(audio|image|text|video)(_tokens)?')), 0) as other_input,
        coalesce(
            list_sum(counts_named(entries, '(output_)?reasoning.*|output_(audio|image|text|\w+_prediction)(_tokens)?')), 0
        ) as other_output
    from observations
),

-- Where keys do overlap, the total shows which.
compared as (
    select
        *,
        coalesce(prompt, 0) + reads + writes + other_input + coalesce(completion, 0) + other_output - total as excess,
        excess in (reads + writes, reads + writes + other_output) as has_cache_inside,
        excess in (other_output, reads + writes + other_output) as has_reasoning_inside,
        upper(trim(type)) = 'TOOL' as is_tool,
        is_tool or coalesce(prompt, 0) + reads + writes + coalesce(completion, 0) + other_output = 0 as is_empty
    from counted
)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(task_id, by_default(session_id)) as task_id,
        if(task_id is null, 2, 0) as task_rank,
        greatest(epoch_ms(instant(updated_at)), 0) as revision,
        if(is_tool, tool, null) as tool,
        if(is_empty, null, coalesce(prompt, 0) + other_input - if(has_cache_inside, reads + writes, 0)) as input_tokens,
        if(is_empty, null, reads) as cache_read_tokens,
        if(is_empty, null, writes) as cache_write_tokens,
        if(is_empty, null, long_writes) as cache_write_1h_tokens,
        if(is_empty, null, coalesce(completion, 0) + if(has_reasoning_inside, 0, other_output)) as output_tokens,
        null::double as web_search_requests,
        case when type is null then 'the line is not a Langfuse observation' end as problem
    ),
    if(is_tool, 'tool', 'call') as kind
from compared
where is_tool or (level = 'ERROR' and is_empty) is not true;
