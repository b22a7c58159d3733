select distinct role from task_costs order by role;
