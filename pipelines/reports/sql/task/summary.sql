from task_costs where task_id = $task_id;
