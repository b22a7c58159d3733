-- A row per long task of the batch whose totals leave room for costly cache misses. Only these are replayed call by call
-- in a run. With no miss, an attempt pays in full for no more tokens than its longest prompt holds.
-- Empty without rows in: costs where model_calls >= 10
with long_tasks as (
    select task_id, cache_read_tokens, total_usd, input_usd + cache_write_usd as fresh_usd
    from task_costs
    semi join tasks using (task_id)
    where model_calls >= 10 and total_usd >= 0.25 and not is_standing
),

runs as (
    select task_id, sum(input_tokens + cache_write_tokens) as fresh, coalesce(max(largest_prompt_tokens), 0) as largest
    from priced_groups
    semi join long_tasks using (task_id)
    group by task_id, attempt, model
)

select task_id
from long_tasks
join (select task_id, sum(greatest(0, fresh - largest)) / greatest(1, sum(fresh)) as spare from runs group by task_id) using (task_id)
where cache_read_tokens = 0 or spare * coalesce(nullif(fresh_usd, 0), total_usd) >= greatest(0.25, total_usd / 4)
