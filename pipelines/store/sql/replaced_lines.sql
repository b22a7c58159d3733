-- Makes `replaced`, a row for each log and the times in which its lines no longer count, and `marked_lines`, a row
-- for each line with whether it is replaced. Returns a row for each day and category that has replaced lines.
--
-- A file with new content was either rotated by truncation, which replaces nothing, or corrected in place,
-- which replaces what it gave before within the times that it now covers.
create or replace temp table replaced as
with pairs as (select unnest($old_ids::bigint[]) as old_id, unnest($new_ids::bigint[]) as new_id),

involved as (
    select
        log_id,
        source_line,
        timestamp,
        task_id,
        hash(kind, timestamp, task_id, attempt, model, input_tokens, output_tokens, tool, result, span_id) as content
    from lines
    where log_id in (select old_id from pairs union select new_id from pairs)
),

periods as (
    select
        log_id,
        min(timestamp) as first_at,
        max(timestamp) as last_at,
        list_sort(list(distinct task_id) filter (task_id is not null)) as tasks
    from involved
    group by log_id
),

sharing_a_line as (
    select distinct old_id
    from pairs
    join involved as old on old.log_id = old_id
    join involved as new on new.log_id = new_id and new.content = old.content
    where old.task_id is not null
),

corrected as (
    select old_id as log_id, new.first_at, new.last_at
    from pairs
    join periods as old on old.log_id = old_id
    join periods as new on new.log_id = new_id
    where old_id in (from sharing_a_line) or case
        when old.first_at is null then old.tasks is null or old.tasks = new.tasks
        -- Writers that log a call's start when it ends make a rotated log overlap the last one a little.
        else new.last_at >= old.first_at
            and (new.first_at <= old.first_at or new.first_at < old.last_at - interval 15 minutes)
    end
)

-- Lines with no time go with the dated lines around them.
select
    log_id,
    first_at,
    last_at,
    coalesce(max(source_line) filter (timestamp < first_at), 0) as undated_after_line
from corrected
join involved using (log_id)
group by all
union all
select unnest($reread::bigint[]), timestamp '-infinity', timestamp 'infinity', 0;

create or replace temp view marked_lines as
select
    lines.*,
    coalesce(
        if(timestamp is null, source_line > undated_after_line, timestamp between first_at and last_at), false
    ) as is_replaced
from lines
left join replaced using (log_id);

select distinct filed_day, category(kind, span_id) from marked_lines where is_replaced;
