-- One row per model call of the task, with or without token counts, the dearest first.
with own as (
    from calls where task_id = $task_id
    union all by name
    from activity where task_id = $task_id and is_model_call
)

select
    timestamp, attempt, provider, model, request_id,
    input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, list_usd,
    source_file || ':' || source_line as source
from own
order by list_usd desc, timestamp, source_file, source_line
limit $most_calls;
