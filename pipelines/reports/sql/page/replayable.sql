-- One row: the earliest day from which the tasks up to $end have at most $most_calls calls. Null if the last day has more.
select min(day) as first_day
from (
    select last_at::date as day, sum(sum(model_calls)) over (order by day desc) as calls
    from select_tasks(first_day := $first, last_day := $end, of_release := $release)
    group by day
)
where calls <= $most_calls;
