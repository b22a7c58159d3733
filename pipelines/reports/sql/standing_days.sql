-- Standing workloads' spend, one row per workload and day.
from standing_spend where is_between(day, $first, $last) order by task_id, day;
