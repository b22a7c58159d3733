-- A row per task that a changed day or outcome touches. Each is worked out again over all its days, in a batch of about
-- the same age, so that memory stays bounded and each batch reads only its own stretch of history.
with seen as (
    select task_id, null::date as day from forgotten_tasks
    union all select task_id, null from outcomes where filed_day(day) in (from outcome_days)
    union all select task_id, day from call_groups where filed_day(day) in (from target_days)
    union all select task_id, day from activity where filed_day(day) in (from target_days)
    union all select task_id, day from tool_calls where filed_day(day) in (from target_days)
    union all select task_id, day from task_doubts where day in (from target_days)
    union all select task_id, day from allocations where day in (from target_days)
),

periods as (select task_id, min(day) as first_seen, max(day) as last_seen from seen group by task_id)

select
    task_id,
    least(first_seen, first_day) as since_day,
    if(task_costs.task_id is null, last_seen, 'infinity') as until_day,
    row_number() over (order by since_day) // $batch_tasks as batch
from periods
left join task_costs using (task_id)
where task_id is not null
