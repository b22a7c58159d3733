-- One row per standing workload, with its spend on the days of the period.
select task_id, min(day) as first_day, max(day) as last_day, sum(columns('_usd$'))
from standing_spend
where is_between(day, $first, $last)
group by task_id
order by sum(total_usd) desc, task_id;
