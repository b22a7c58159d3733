-- A row per unmet line, with what `Line` in hidden_rates.py needs to know of its logged calls.
-- A call reads from the cache all that an earlier one left there. So reads that no logged call left show that lines were
-- lost, and how many. But a task's smallest reads may be of a prefix that others wrote, and so may a size that several
-- calls go on from in different ways, as subagents do. And a lost call only adds to the cache: a read of less than the
-- call before it left is of an edited context, or of another conversation, and says nothing either way.
-- Empty without rows in: unmet_lines
with logged as not materialized (
    select
        provider, day, model_key, task_id, cache_read_tokens + nullif(cache_write_tokens, 0) as cached,
        lag(cache_read_tokens + cache_write_tokens, 1, 0) over (
            partition by provider, day, model_key, task_id, attempt order by timestamp, cache_read_tokens, cache_write_tokens
        ) as last_cached,
        input_tokens as input, cache_read_tokens as cache_read, output_tokens as output,
        cache_write_tokens - coalesce(cache_write_1h_tokens, 0) as cache_write, coalesce(cache_write_1h_tokens, 0) as cache_write_1h
    from open_calls
    join model_keys using (provider, day, model)
    semi join unmet_lines using (provider, day, model_key)
    where day >= (select min(day) from unmet_lines) and not is_subscription
),

known_sizes as (
    select day, model_key, task_id, unnest([cached, cached + output]) as cache_read from logged  -- a reply may be cached too
    union
    select day, model_key, task_id, cache_read from logged group by all having min(cached) <> max(cached)
),

chains as (
    select provider, day, model_key, sum(cache_read) filter (is_known) / sum(cache_read) as kept_share
    from logged
    join (select day, model_key, task_id, min(cached) as least_cached from logged group by all) using (day, model_key, task_id)
    left join (select *, true as is_known from known_sizes) using (day, model_key, task_id, cache_read)
    where cache_read >= least_cached and cache_read >= last_cached
    group by all
),

by_task as (
    select provider, day, model_key, component, task_id, sum(tokens) as tokens, sum(tokens::hugeint * tokens) as squares
    from logged unpivot (tokens for component in (input, cache_read, cache_write, cache_write_1h, output))
    group by all
),

by_line as (
    select
        provider, day, model_key, component,
        coalesce(list(tokens::double order by task_id) filter (tasks <= $most_tasks), []) as task_tokens,
        sqrt(sum(squares)) / nullif(sum(tokens), 0) as unevenness
    from (select *, count(*) over (partition by provider, day, model_key, component) as tasks from by_task)
    group by all
)

select provider, day, model_key, pairing, component, usd, rounding, listed_usd, task_tokens, unevenness, coalesce(kept_share, 1)
from unmet_lines
join by_line using (provider, day, model_key, component)
left join chains using (provider, day, model_key)
where unevenness is not null
order by all
