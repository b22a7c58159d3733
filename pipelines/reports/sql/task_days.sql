-- One row: the days that some tasks' calls can be on.
select min(first_day) - 1 as since_day, max(last_at)::date + 2 as until_day
from task_costs
where task_id in (select unnest($task_ids::varchar[]));
