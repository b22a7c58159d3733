-- One row, of all tasks together.
select
    count(*) as tasks,
    count(*) filter (outcome = 'accepted') as accepted_tasks,
    count(*) filter (not is_complete) as incomplete_tasks,
    coalesce(sum(columns(['reconciled_usd', 'estimated_usd', 'tool_fees_usd', 'total_usd', 'retry_usd'])), 0)
from task_costs;
