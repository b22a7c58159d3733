-- One row: the earliest day from which the tasks up to $end have at most $most_calls calls. Null if the last day has more.
select min(day) as first_day
from (
    select day, sum(sum(model_calls)) over (order by day desc) as calls
    from page_tasks
    where day between $first and $end
    group by day
)
where calls <= $most_calls;
