-- A row if the tasks' billed dollars are not the days' attributed dollars.
select tasks_usd, days_usd
from
    (select coalesce(sum(reconciled_usd), 0) as tasks_usd from task_costs),
    (select coalesce(sum(attributed_usd), 0) as days_usd from daily_reconciliation)
where tasks_usd <> days_usd;
