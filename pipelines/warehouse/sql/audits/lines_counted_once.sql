-- Days just loaded whose calls, groups of calls and steps are not as many as the store's distinct lines.
with counted as (
    select day, -calls as calls, -calls as grouped, -steps as steps from loaded_lines
    union all by name
    select day, count(*) as calls from call_counts where day in (from changed_days) group by day
    union all by name
    select day, sum(calls) as grouped from call_groups group by day
    union all by name
    select day, count(*) as steps from activity group by day
)

select filed_day(day) as filed_day, coalesce(sum(columns(['calls', 'grouped', 'steps'])), 0) as 'extra_\0'
from counted
where filed_day in (from changed_days)
group by filed_day
having (extra_calls, extra_grouped, extra_steps) <> (0, 0, 0)
