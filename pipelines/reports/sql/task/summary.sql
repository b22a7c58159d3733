-- The task's one row of task_costs, if it has one.
from task_costs where task_id = $task_id;
