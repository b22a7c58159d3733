-- Standing workloads' spend, one row per workload and day.
from standing_between(first_day := $first, last_day := $last, labelled := $where) order by task_id, day;
