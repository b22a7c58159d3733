-- The rows of `task_steps` for those tasks.
from task_steps semi join rerun_tasks using (task_id)
