-- The dearest tasks; all of them if $top is null.
select task_id, role, outcome, attempts, model_calls, total_usd, retry_usd, is_complete
from task_costs
order by total_usd desc, task_id
limit $top;
