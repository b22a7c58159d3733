-- One row per role and step of $step days. Steps are counted back from $end and named by their last day.
with grouped as (
    select {role: part.name, day: $end::date - ($end::date - last_at::date)::int // $step::int * $step::int} as name, * exclude (name)
    from task_parts('role', first_day := $first, last_day := $last, of_release := $release, labelled := $where) as part
    where last_at::date <= $end
)

select name.role, name.day, accepted, cost_per_accepted from metrics('grouped') order by all;
