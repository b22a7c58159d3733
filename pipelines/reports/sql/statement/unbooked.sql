-- Makes `unbooked`: what the bills of $months hold beyond `booked` (booked.sql). That is all of a month that is not
-- closed, and the changes to one that is. A row is a month's dollars for one task (or cause), with one set of labels.
-- Returns one row per month with any: the cents that bring what was booked up to its bill.
create or replace temp table charges as
with by_call as (
    select
        strftime(day, '%Y-%m') as month, task_id, cause, model, role, variant, release, run_id, outcome,
        provider, workspace, api_key, coalesce(labels, map {}) as labels, sum(usd) as usd
    from (
        select *, reconciled_usd as usd from spend where reconciled_usd <> 0
        union all by name
        select *, allocated_usd as usd from unplaced_between()
    )
    left join (select task_id, outcome from task_costs) using (task_id)
    where list_contains($months::varchar[], strftime(day, '%Y-%m'))
        and not list_contains($unlabelled::varchar[], strftime(day, '%Y-%m'))
    group by all
),

-- Version 0.1.0 charged each task whole. The months that it closed keep that rule, so only real changes adjust them.
by_task as (
    select
        strftime(day, '%Y-%m') as month, task_id, cause, allocations.model, role, variant, run_id, outcome,
        if(task_id in (select task_id from task_releases), '(several)', release) as release,
        owner_labels::json::map(varchar, varchar) as labels,
        sum(allocated_usd) as usd
    from allocations
    left join (select task_id, role, variant, release, run_id, outcome from task_costs) using (task_id)
    where list_contains($months::varchar[], strftime(day, '%Y-%m'))
        and list_contains($unlabelled::varchar[], strftime(day, '%Y-%m'))
    group by all
)

from by_call union all by name from by_task;

create or replace temp table unbooked as
with changes as (
    select * exclude (usd), sum(usd) as usd
    from (
        from charges
        union all by name
        select * exclude (is_exact, doubts) replace (-usd as usd) from booked where list_contains($months::varchar[], month)
    )
    group by all
    having sum(usd) <> 0
),

-- Calls with no task are as certain as all those of their month that have the same labels.
doubted as (
    select
        strftime(day, '%Y-%m') as doubted_month, provider as doubted_provider, hash(cause, role, variant, release, run_id, labels) as callers
    from unplaced_between()
    group by all
    having certainty_of(
        sum(allocated_usd), 0, sum(allocated_usd - low_usd), if(count(high_usd) = count(*), sum(high_usd - allocated_usd), null), true
    )['certainty'] <> 'exact'
),

reasons as (
    select strftime(day, '%Y-%m') as doubted_month, provider as doubted_provider, list_sort(list(distinct doubt::varchar)) as reasons
    from task_doubts
    where task_id is null
    group by all
)

-- How certain a task is can change while its charge does not, which is no adjustment.
select changes.*, coalesce(certainty = 'exact', callers is null) as is_exact, coalesce(doubts, reasons, []) as doubts
from changes
left join task_costs using (task_id)
left join (from doubted left join reasons using (doubted_month, doubted_provider))
    on (doubted_month, doubted_provider) = (month, provider) and changes.task_id is null
    and callers = hash(cause, changes.role, changes.variant, changes.release, changes.run_id, changes.labels);

select
    month,
    (100 * (round(coalesce(sum(usd) filter (is_current), 0), 2) - round(coalesce(sum(usd) filter (not is_current), 0), 2)))::bigint as cents
from (select month, usd, true as is_current from charges union all select month, usd, false from booked)
semi join unbooked using (month)
group by month
order by month;
