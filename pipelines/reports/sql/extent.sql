-- When the warehouse was built, and the days that it spans.
select published_at, least(tasks.first_day, bills.first_day) as first_day, greatest(tasks.last_day, bills.last_day) as last_day
from
    publication,
    (select min(first_at)::date as first_day, max(last_at)::date as last_day from task_costs) as tasks,
    (select min(day) as first_day, max(day) as last_day from daily_reconciliation where billed_usd is not null) as bills;
