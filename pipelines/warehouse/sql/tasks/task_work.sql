-- A row per group of calls, step and tool of the batch's tasks. Copies count against the calls that they repeat.
select *, caller_of(logged, model) as caller_id
from (
    select * rename (calls as model_calls) from call_groups
    union all by name
    select * exclude (calls) replace (
        -input_tokens as input_tokens, -cache_read_tokens as cache_read_tokens, -cache_write_tokens as cache_write_tokens,
        -output_tokens as output_tokens
    ), -calls as model_calls
    from repeated_usage
    union all by name
    select *, timestamp as first_at, timestamp as last_at, is_model_call::int as model_calls from activity
    union all by name
    select * exclude (caller_id) rename (calls as tool_calls) from tool_calls
) as logged
semi join tasks using (task_id)
where in_batch_days(day)
