-- One row: the latest day whose tasks are not needed to make up $most, counting back from $last. Null if all are.
select max(day)
from (
    select last_at::date as day, sum(count(*)) over (order by day desc) - count(*) as later_tasks
    from task_costs
    where last_at < $last::date + 1
    group by day
)
where later_tasks >= $most;
