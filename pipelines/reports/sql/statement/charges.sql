-- Billed dollars in some months, with the fields that a statement can be grouped by.
create or replace temp table charges as
with placed as (
    select strftime(day, '%Y-%m') as month, task_id, cause, model, sum(allocated_usd) as usd
    from allocations
    where list_contains($months::varchar[], strftime(day, '%Y-%m'))
    group by all
)

select
    month, task_id, cause, placed.model, role, variant, run_id, outcome,
    -- The bill cannot tell one release of a task from another.
    if(task_id in (select task_id from task_releases), '(several)', release) as release,
    usd
from placed
left join task_costs using (task_id);
