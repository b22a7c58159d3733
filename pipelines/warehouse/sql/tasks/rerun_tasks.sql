-- A row per task of the batch that ran under several releases, as one of an evaluation suite does. There are seldom any.
select task_id
from task_work
anti join (select task_id from task_costs where is_standing) using (task_id)
where release is not null
group by task_id
having min(release) <> max(release)
