-- A row per group of calls, step and tool of the batch's tasks.
from (
    select
        task_id, attempt, day, role, variant, release, run_id, source_file, first_at, last_at, calls as model_calls,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens
    from call_groups
    union all by name
    select * exclude (calls, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens), -calls as model_calls, -columns('.*_tokens$') as '\0'
    from repeated_usage
    union all by name
    select
        task_id, attempt, day, role, variant, release, run_id, source_file, timestamp as first_at,
        timestamp as last_at, is_model_call::int as model_calls
    from activity
    union all by name
    select
        task_id, attempt, day, role, variant, release, run_id, source_file, first_at, last_at, tool,
        calls as tool_calls
    from tool_calls
)
semi join tasks using (task_id)
where in_batch_days(day)
