-- One row for each of the dearest tasks.
select
    task_id, run_id, role, outcome, total_usd, is_complete, attempts, model_calls as steps,
    input_tokens + cache_read_tokens + cache_write_tokens as prompt_tokens, input_tokens, cache_hit_rate,
    top_tool, top_tool_calls, reconciled_usd, estimated_usd, tool_fees_usd, retry_usd,
    input_usd, cache_read_usd, cache_write_usd, output_usd, tools_usd, other_usd,
    certainty, low_usd, high_usd, doubts
from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
order by total_usd desc, task_id
limit $top;
