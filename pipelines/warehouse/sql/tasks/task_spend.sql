-- A row per amount in a task's total_usd.
select task_id, attempt, day, provider, model, component, method as kind, allocated_usd as usd, caller_id, workspace, api_key
from allocations
where task_id is not null
union all
select task_id, attempt, day, provider, model, component, case component when 'tool_fees' then 'tool_fee' else 'estimate' end, estimated_usd, caller_id, null, null
from estimates
where task_id is not null and (day is not null or component = 'tool_fees')
union all
-- Dollars placed by tag or by time already pay for the task's undated calls to that provider.
select task_id, attempt, day, provider, model, component, 'estimate', estimated_usd, caller_id, null, null
from estimates
anti join (select task_id, provider from allocations where method in ('tag', 'timestamp')) using (task_id, provider)
where task_id is not null and day is null and component <> 'tool_fees'
union all
select task_id, attempt, day, null, null, 'tool_fees', 'tool_fee', tool_fees_usd, caller_id, null, null
from tool_calls
where task_id is not null and tool_fees_usd <> 0
