-- One row per task that cost more than a limit; all of them if $top is null.
select task_id, run_id, role, total_usd, count(*) over () as tasks
from select_tasks(first_day := $first, last_day := $last, of_release := $release)
where total_usd > $limit and ($role is null or role = $role)
order by total_usd desc, task_id
limit $top;
