-- One row per role that any task has had.
select distinct role from task_costs order by role;
