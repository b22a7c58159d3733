-- One row per role and step of $step days. Steps are counted back from $end and named by their last day.
with grouped as (
    select {role: role, day: $end::date - ($end::date - last_at::date)::int // $step::int * $step::int} as name, *
    from select_tasks(first_day := $first, last_day := $last, of_release := $release)
    where last_at::date <= $end
)

select name.role, name.day, accepted, cost_per_accepted from metrics('grouped') order by all;
