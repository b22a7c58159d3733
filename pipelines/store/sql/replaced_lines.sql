-- Makes `old_lines`, a row for each line of a file's earlier versions, and `marked_lines`, a row for each stored
-- line with whether it is replaced or read again. Returns a row for each day and category that has such lines.
--
-- A file with new content was rotated, or exported for another period, unless most of its old lines are seen again in
-- the new. Only then is it a correction, which replaces what it gave before within the times that it now covers.
create or replace temp macro content_of(line) as hash(
    line.kind, line.timestamp, line.task_id, line.attempt, line.request_id, line.span_id, line.model, line.input_tokens,
    line.cache_read_tokens, line.cache_write_tokens, line.output_tokens, line.tool, line.result
);

set variable reread = $reread::bigint[];

create or replace temp table old_lines as
with pairs as (select unnest($old_ids::bigint[]) as old_id, unnest($new_ids::bigint[]) as new_id),

involved as (
    select
        log_id, source_line, timestamp, kind,
        coalesce(span_id, request_id) as id,
        hash(task_id, attempt, variant) as trial,
        hash(model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, tool, result) as counts,
        content_of(lines) as content,
        kind not in ('rejected', 'event') as is_read,
        -- Each is a sign that two lines tell of one event.
        case
            when kind = 'outcome' then [hash(timestamp, trial)]
            when span_id is not null then [hash(trace_id, span_id)]
            when timestamp is null then [hash(source_line, trial, id, if(id is null, counts, 0))]
            else [hash(timestamp, trial, id), hash(timestamp, counts, id), if(is_response_id(id), hash(id), null)]
        end as signs
    from lines
    where log_id in (select old_id from pairs union select new_id from pairs)
),

new as (select *, log_id as new_id from involved where log_id in (select new_id from pairs) and is_read),

periods as (
    select new_id, min(timestamp) as first_at, max(timestamp) as last_at, arg_min(content, source_line) as opening
    from new
    group by new_id
),

old as (select *, row_number() over () as number from involved join pairs on log_id = old_id join periods using (new_id)),

seen_again as (
    select number
    from (select number, new_id, unnest(signs) as sign from old where is_read)
    semi join (select new_id, unnest(signs) as sign from new) using (new_id, sign)
),

compared as (
    select
        old.*,
        number in (from seen_again) as is_seen,
        same.content is not null as is_same,
        timed.timestamp is not null as is_timed,
        coalesce(old.timestamp between first_at and last_at, false) as is_covered,
        placed.timestamp - old.timestamp as shift
    from old
    left join (select distinct new_id, content from new) as same using (new_id, content)
    left join (select distinct new_id, timestamp from new) as timed using (new_id, timestamp)
    left join (select new_id, source_line, trial, counts, min(timestamp) as timestamp from new group by all) as placed
        using (new_id, source_line, trial, counts)
),

verdicts as (
    select
        new_id,
        count(*) filter (is_read) as lines,
        count(*) filter (is_seen) as seen,
        -- An export of outcomes can leave out any row, so it has to start as it did before to take one back.
        count(*) filter (is_read and kind <> 'outcome') = 0 as is_sheet,
        coalesce(arg_max(content = opening, (log_id, -source_line)) filter (is_read) and 2 * seen >= lines, false) as is_edited,
        -- Every line has moved by the same time, as when a clock is put right.
        lines > 1 and count(shift) = lines and min(shift) = max(shift) and bool_or(is_covered) as is_shifted,
        lines = 0 or is_shifted or 2 * seen > lines
            -- A rotated log can repeat its last line, and then shares that one instant with the new.
            or bool_or(is_same) and count(distinct timestamp) filter (is_covered) > 1 and 2 * count(*) filter (is_read and is_timed) > count(*) filter (is_read and is_covered)
            as is_correction
    from compared
    group by new_id
)

select
    log_id,
    source_line,
    content,
    new_id,
    is_same,
    is_covered and kind = 'call' as is_overlapped,
    case
        when is_shifted or is_same and timestamp is not null then true
        when kind = 'outcome' and is_sheet then is_seen and (timestamp is null or is_correction) or is_edited and (timestamp is null or is_covered)
        when not (is_correction or is_sheet and is_edited) then false
        when timestamp is not null then is_covered or is_seen
        -- Lines with no time go with the dated lines around them.
        else source_line > coalesce(max(source_line) filter (timestamp < first_at) over (partition by log_id), 0)
    end as is_replaced
from compared
join verdicts using (new_id);

create or replace temp view marked_lines as
select lines.*, gone.log_id is not null or lines.log_id in (select unnest(getvariable('reread'))) as is_replaced
from lines
left join (select distinct log_id, source_line, content from old_lines where is_replaced) as gone
    on (gone.log_id, gone.source_line, content) = (lines.log_id, lines.source_line, content_of(lines));

select distinct filed_day, category(kind, span_id) from marked_lines where is_replaced;
