-- One batch of tasks.
set variable since_day = $since_day::date;
set variable until_day = $until_day::date;
create or replace temp table tasks as select task_id from stale_tasks where batch = $batch;

insert into task_costs by name from roll_up('task_steps', 'task_amounts', 'task_outcomes');

-- The tasks that ran under several releases. There are seldom any.
create or replace temp table rerun_tasks as
select task_id
from task_steps
anti join (select task_id from task_costs where is_standing) using (task_id)
where release is not null
group by task_id
having min(release) <> max(release);

select count(*) from rerun_tasks;
