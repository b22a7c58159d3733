-- One row, of all tasks together.
select
    count(*) as tasks,
    count(*) filter (outcome = 'accepted') as accepted_tasks,
    count(*) filter (not is_complete) as incomplete_tasks,
    count(*) filter (certainty = 'exact') as exact_tasks,
    count(*) filter (certainty = 'approximate') as approximate_tasks,
    if(count(high_usd) = count(*), coalesce(sum(high_usd), 0), null) as high_usd,
    coalesce(sum(columns(['reconciled_usd', 'estimated_usd', 'tool_fees_usd', 'total_usd', 'low_usd', 'retry_usd'])), 0)
from task_costs;
