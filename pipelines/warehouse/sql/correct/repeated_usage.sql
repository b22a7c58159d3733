-- A row per attempt and day with logged calls or tokens that the bill shows to be no work.
-- Empty without rows in: corrected_calls
select
    day, task_id, attempt, role, run_id, variant, release, labels, source_file, provider, model,
    count(*) filter (is_copy) as calls,
    sum(if(is_copy, input_tokens, doubled_tokens)) as input_tokens,
    sum(if(is_copy, columns(['cache_read_tokens', 'cache_write_tokens', 'output_tokens']), 0)) as '\0'
from corrected_calls
where day in (from target_days) and (is_copy or doubled_tokens > 0)
group by all
