-- Tasks that failed for good, by day or by week.
with grouped as (
    select date_trunc($step, last_at)::date as name, *
    from select_tasks(first_day := $first, last_day := $last, of_release := $release)
    where last_at is not null
)

select name as day, n, failed, failed_usd from metrics('grouped') order by day;
