-- Tasks that failed for good, counted in one row per step of days, as in groups.sql.
select
    $end::date - ($end::date - page_tasks.day)::int // $step::int * $step::int as day,
    count(*) as n,
    count(*) filter (outcome = 'failed') as failed
from page_tasks
where page_tasks.day <= $end
group by all
order by day;
