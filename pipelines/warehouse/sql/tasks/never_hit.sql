-- A row per long task of the batch that read nothing from the cache. Only these are replayed call by call in a run.
select task_id
from task_costs
semi join tasks using (task_id)
where model_calls >= 10 and total_usd >= 0.25 and not is_standing and cache_read_tokens = 0
