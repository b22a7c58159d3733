-- Each role by day or by week.
with grouped as (
    select {role: role, day: date_trunc($step, last_at)::date} as name, *
    from select_tasks(first_day := $first, last_day := $last, of_release := $release)
    where last_at is not null
)

select name.role, name.day, accepted, cost_per_accepted from metrics('grouped') order by all;
