-- Tasks that failed for good, counted in one row per step of days, as in trend.sql.
with grouped as (
    select $end::date - ($end::date - last_at::date)::int // $step::int * $step::int as name, *
    from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
    where last_at::date <= $end
)

select name as day, n, failed, failed_usd from metrics('grouped') order by day;
