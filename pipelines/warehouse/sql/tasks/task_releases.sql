-- A row per release of each task that ran under several.
select * replace (task_id.task_id as task_id, task_id.release as release) from release_costs
