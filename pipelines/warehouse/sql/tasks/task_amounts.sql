-- A row per amount that the batch's tasks cost, per end of a range, and per size of a doubt.
select task_id, attempt, day, model, component, kind, usd, caller_id
from task_spend
semi join tasks using (task_id)
where in_batch_days(day)
union all by name
select task_id, day, unnest(['low', 'high']) as kind, unnest([low_usd, high_usd]) as usd
from timestamp_ranges
semi join tasks using (task_id)
where in_batch_days(day)
union all by name
select task_id, day, doubt, unnest(['doubted', 'less', 'more']) as kind, unnest([doubted_usd, less_usd, more_usd]) as usd
from task_doubts
semi join tasks using (task_id)
-- An undated call that the task's tag or steps already pay for is no estimate.
where doubt <> 'undated_calls' or (task_id, provider) in (select task_id, provider from task_spend where day is null and kind = 'estimate') is not false
