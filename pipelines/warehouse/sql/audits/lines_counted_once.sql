-- Days just loaded whose calls, groups of calls and steps are not as many as the store's distinct lines, or whose calls
-- do not name the groups that count them, and so would be missing from `calls`.
with counted as (
    select day, -calls as calls, -calls as grouped, -steps as steps from loaded_lines
    union all by name
    select day, count(*) as calls, sum(group_id) as ids from call_counts where day in (from changed_days) group by day
    union all by name
    select day, sum(calls) as grouped, -sum(group_id::hugeint * calls) as ids from call_groups where is_among(day, 'changed_days') group by day
    union all by name
    select day, count(*) as steps from activity where is_among(day, 'changed_days') group by day
)

select filed_day(day) as filed_day, coalesce(sum(columns(['calls', 'grouped', 'steps', 'ids'])), 0) as 'extra_\0'
from counted
where filed_day in (from changed_days)
group by filed_day
having (extra_calls, extra_grouped, extra_steps, extra_ids) <> (0, 0, 0, 0)
