-- A row per task whose rows have changed. Each is worked out again over all its days, in a batch of about the same age,
-- so that memory stays bounded and each batch reads only its own stretch of history.
with periods as (
    select task_id, min(day) as first_seen, max(day) as last_seen
    from task_changes
    group by task_id
    -- On a changed day, prices and single calls can differ where the totals do not.
    having sum(change) <> 0 or bool_or(filed_day(day) in (from changed_days))
)

select
    task_id,
    least(first_seen, first_day) as since_day,
    if(task_costs.task_id is null, last_seen, 'infinity') as until_day,
    row_number() over (order by since_day) // $batch_tasks as batch
from periods
left join task_costs using (task_id)
where task_id is not null
