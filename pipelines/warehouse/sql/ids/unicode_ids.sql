-- A row per id that is not ASCII.
from (select task_id from task_costs union all select task_id from stray_outcomes) where strlen(task_id) <> length(task_id)
