-- One row per provider, day and reason that the task's cost is in doubt, the largest first.
select doubt, provider, day, doubted_usd, less_usd, more_usd
from task_doubts
where task_id = $task_id
order by doubted_usd desc, day, provider, doubt;
