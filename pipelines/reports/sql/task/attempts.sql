-- A task's calls and dollars, one row per attempt. Tagged spend with no logged call has no attempt.
with facts as (
    select attempt, first_at, last_at, calls as model_calls from call_groups where task_id = $task_id
    union all by name
    select attempt, timestamp as first_at, timestamp as last_at, is_model_call::int as model_calls
    from activity
    where task_id = $task_id
    union all by name
    select attempt, first_at, last_at, calls as tool_calls from tool_calls where task_id = $task_id
    union all by name
    select attempt, kind, usd from task_spend where task_id = $task_id
)

select
    attempt,
    min(first_at) as first_at,
    max(last_at) as last_at,
    coalesce(sum(columns(['model_calls', 'tool_calls'])), 0),
    coalesce(sum(usd) filter (kind not in ('estimate', 'tool_fee')), 0) as reconciled_usd,
    coalesce(sum(usd) filter (kind = 'estimate'), 0) as estimated_usd,
    coalesce(sum(usd) filter (kind = 'tool_fee'), 0) as tool_fees_usd,
    coalesce(sum(usd), 0) as total_usd,
    count(*) filter (kind is not null and usd is null) = 0 as is_complete
from facts
group by attempt
order by attempt;
