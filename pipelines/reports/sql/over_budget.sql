-- One row per task that cost more than a limit, or with $may_be that may have; all of them if $top is null.
select task_id, run_id, role, total_usd, certainty, low_usd, high_usd, doubts, count(*) over () as tasks
from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
where coalesce(if($may_be, high_usd, total_usd) > $limit, true)
order by total_usd desc, task_id
limit $top;
