-- One row: how many tasks had a trial by the period's last day, and are left out because they went on after it.
select count(distinct task_id)
from spend
semi join select_tasks(first_day := $last::date + 1, of_release := $release) using (task_id)
where first_at::date <= $last and label_of(spend, $field) is not null and has_labels(spend, $where)
    and ($release is null or release = $release)
