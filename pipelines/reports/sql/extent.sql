-- One row: when the warehouse was built, and the days that it spans.
select
    published_at,
    least(first_task_day, first_bill_day) as first_day,
    greatest(last_task_day, last_bill_day) as last_day,
    last_task_day
from
    publication,
    (
        select min(last_at)::date as first_task_day, max(last_at)::date as last_task_day
        from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
        -- A clock that is far ahead must not carry the page away from all other work.
        where last_at < (select published_at + interval 1 day from publication)
    ),
    (
        select min(day) as first_bill_day, max(day) as last_bill_day
        from daily_reconciliation
        where billed_usd is not null and is_between(day, $first, $last)
    );
