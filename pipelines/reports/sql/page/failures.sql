-- Tasks that failed for good, counted in one row per step of days, as in groups.sql.
select
    $end::date - ($end::date - last_at::date)::int // $step::int * $step::int as day,
    count(*) as n,
    count(*) filter (outcome = 'failed') as failed
from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
where last_at::date <= $end
group by day
order by day;
