-- One row: when the warehouse was built, and each day that has a bill or a selected task, with how many tasks ended on it.
with days as (
    select last_at::date as day, count(*) as tasks
    from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
    -- A clock that is far ahead must not carry the page away from all other work.
    where last_at < (select published_at + interval 1 day from publication)
    group by day
    union all
    select day, 0 from daily_reconciliation where billed_usd is not null and is_between(day, $first, $last)
)

select (select published_at from publication) as published_at, coalesce(map_from_entries(list((day, tasks))), map {}) as tasks_by_day
from (select day, sum(tasks) as tasks from days group by day);
