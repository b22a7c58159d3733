-- The rows of `task_work` for those tasks.
from task_work semi join rerun_tasks using (task_id)
