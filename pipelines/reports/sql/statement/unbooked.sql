-- Makes `unbooked`: what the bills of $months hold beyond `booked`, the closed statements' entries that the caller
-- provides. That is all of a month that is not closed, and the changes to one that is. A row is a month's dollars
-- for one task (or cause) and model, with the fields that a statement can be grouped by.
-- Returns one row per month with any: the cents that bring what was booked up to its bill.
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

create or replace temp table unbooked as
with changes as (
    select * exclude (usd), sum(usd) as usd
    from (
        from charges
        union all by name
        select columns(lambda name: name not in ('usd', 'is_exact', 'doubts')), -usd as usd
        from booked
        where list_contains($months::varchar[], month)
    )
    group by all
    having sum(usd) <> 0
)

-- How certain a task is can change while its charge does not, which is no adjustment.
select changes.*, coalesce(certainty = 'exact', true) as is_exact, coalesce(doubts, []) as doubts
from changes
left join task_costs using (task_id);

select
    month,
    (100 * (round(coalesce(sum(usd) filter (is_current), 0), 2) - round(coalesce(sum(usd) filter (not is_current), 0), 2)))::bigint as cents
from (select month, usd, true as is_current from charges union all select month, usd, false from booked)
semi join unbooked using (month)
group by month
order by month;
