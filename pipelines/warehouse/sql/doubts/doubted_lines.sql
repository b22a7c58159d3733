-- A row per task and day with lines that could not be read. They cost at most what that day's bills leave over, unless
-- some of the day's work may be on none.
-- Empty without rows in: rejected_lines where task_id is not null
with left_over as (
    select day, greatest(0, steady_sum(spare_usd)) as left_usd
    from spare_charges
    anti join (from bill_days where billed_usd is null or covers_until is not null) using (day)
    group by day
)

select distinct day, task_id, if(is_estimated, null, left_usd) as more_usd
from rejected_lines
left join left_over using (day)
left join (select distinct day, task_id, true as is_estimated from estimates) using (day, task_id)
where task_id is not null and is_among(day, 'target_days')
