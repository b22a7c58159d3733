-- A row per task with a long run, which is one attempt's calls to one model: what re-sent history cost, and what caching
-- could have saved.
-- Empty without rows in: costs where model_calls >= 10
with long_tasks as (
    select task_id, input_usd + cache_read_usd + cache_write_usd as paid_usd
    from task_costs
    semi join tasks using (task_id)
    where model_calls >= 10 and total_usd >= 0.25 and not is_standing
),

runs as (
    select
        task_id,
        sum(calls) as calls,
        min(smallest_prompt_tokens) as smallest,
        max(largest_prompt_tokens) as largest,
        sum(input_tokens + cache_read_tokens + cache_write_tokens) as tokens,
        sum(input_tokens * to_pico(input_usd)
            + cache_read_tokens * to_pico(coalesce(cache_read_usd, input_usd))
            + cache_write_tokens * to_pico(coalesce(cache_write_usd, input_usd))) as list_pico
    from priced_groups
    semi join long_tasks using (task_id)
    group by task_id, attempt, model
    having count(largest_prompt_tokens) = count(*) -- totals of several calls do not show how a prompt grew
),

totals as (
    select
        task_id,
        max(calls) as calls,
        arg_max(smallest, (calls, largest, smallest)) as base_prompt_tokens,
        arg_max(largest, (calls, largest, smallest)) as largest_prompt_tokens,
        sum(tokens) as tokens,
        sum(calls * smallest) as base_tokens,
        sum(list_pico) as list_pico
    from runs
    group by task_id
    having max(calls) >= 10 and sum(tokens) > 0
),

-- Where the bill does not tell input from output, the prompts are taken at list price.
paid as (
    select *, coalesce(nullif(to_pico(paid_usd), 0), list_pico) as paid_pico from totals join long_tasks using (task_id)
)

select
    task_id,
    calls,
    base_prompt_tokens,
    largest_prompt_tokens,
    to_usd(paid_pico) as prompts_usd,
    to_usd(paid_pico * base_tokens // tokens) as base_usd,
    prompts_usd - base_usd as history_usd,
    prompts_usd - saved_usd as cached_usd
from paid as prompts
left join cold_tasks using (task_id)
where paid_pico > 0
