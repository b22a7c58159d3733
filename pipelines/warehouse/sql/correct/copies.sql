-- A row per call that looks like a copy, with whether it is shown to be one. Look-alikes are sought on the days that have
-- several sources, or were corrected for copies.
with days as (
    select provider, day from call_groups where day in (from context_days) group by all having min(log_source) <> max(log_source)
    union
    select provider, day from corrections where reason = 'copies' and day in (from context_days)
),

suspects as not materialized (
    from calls semi join days using (provider, day) where exists (from days) and day >= (select min(day) from days) and not is_subscription
),

-- Overlapping exports: one task's call, to the instant and the token, in two files of a source. That needs no bill to show it.
without_ids as not materialized (
    select *, call_id(call) as call_id, hash(log_source, timestamp, task_id, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens) as content
    from calls as call
    where request_id is null and day in (from context_days) and output_tokens + prompt_tokens(call) > 0 and not is_subscription
),

exported_again as (
    select call_id, provider, day, log_source, task_id, list_usd, true as is_dropped
    from without_ids
    join (select content, min(source_file) as first_file from without_ids group by all having first_file <> max(source_file)) using (content)
    where source_file <> first_file
)

select *, (provider, day) in (select (provider, day) from corrections where reason = 'copies') as is_dropped
from copies_among('suspects')
anti join exported_again using (call_id)
union all by name
from exported_again
