-- Every task that a changed day or outcome touches is worked out again, over all its days. They go in batches of
-- about the same age, so that memory stays bounded and each batch reads only its own stretch of history.
create temp table stale_tasks as
with seen as (
    select task_id, null::date as day from touched_tasks
    union all select task_id, day from call_groups where filed_day(day) in (from target_days)
    union all select task_id, day from activity where filed_day(day) in (from target_days)
    union all select task_id, day from tool_calls where filed_day(day) in (from target_days)
    union all select task_id, day from allocations where day in (from target_days)
),

spans as (select task_id, min(day) as first_seen, max(day) as last_seen from seen group by task_id)

select
    task_id,
    least(first_seen, first_day) as since_day,
    if(task_costs.task_id is null, last_seen, 'infinity') as until_day,
    row_number() over (order by since_day) // $batch_tasks as batch
from spans
left join task_costs using (task_id)
where task_id is not null;

delete from task_costs where task_id in (select task_id from stale_tasks);
delete from task_releases where task_id in (select task_id from stale_tasks);
delete from long_runs where task_id in (select task_id from stale_tasks);

select batch, min(since_day), max(until_day) from stale_tasks group by batch order by batch;
