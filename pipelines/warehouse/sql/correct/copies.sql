-- A row per call that looks like a copy, with whether it is taken to be one. Look-alikes are sought on the days that have
-- several sources, or were corrected for copies.
-- Empty without rows in: corrections; call_groups where is_among(day, 'context_days') having count(distinct (log_source, source_file, log_head)) > 1
with days as (
    select provider, day from call_groups where day in (from context_days) group by all having min(log_source) <> max(log_source)
    union
    select provider, day from corrections where reason = 'copies' and day in (from context_days)
),

suspects as not materialized (
    from calls semi join days using (provider, day) where exists (from days) and day >= (select min(day) from days) and not is_subscription
),

-- Overlapping exports: one task's call, to the instant and the token, in two logs of a source. That needs no bill to show it.
-- With no time, or in another source, it may be a second call; and of calls that no bill holds, nothing else will say.
-- A file's name does not tell logs apart: it passes from one to the next.
without_ids as not materialized (
    select
        *, call_id(call) as call_id, hash(source_file, log_head) as log,
        hash(
            if(timestamp is null or is_subscription, null, log_source), is_subscription,
            timestamp, task_id, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens
        ) as content
    from calls as call
    where request_id is null and is_among(day, 'context_days') and output_tokens + prompt_tokens(call) > 0
),

in_several as (
    select *, count(*) over (partition by content, log) as repeats
    from without_ids
    semi join (select content from without_ids group by all having min(log) <> max(log)) using (content)
),

-- Identical calls within a log are separate, so the log that has most of them is kept.
exported_again as (
    select
        call_id, provider, day, log_source, task_id, list_usd,
        timestamp is not null and log_source = first(log_source) over best_first as is_dropped,
        if(is_dropped, null, first(log_source) over best_first) as original_source
    from in_several
    window best_first as (partition by content order by repeats desc, source_file, log_head)
    qualify log <> first(log) over best_first
)

select *, (provider, day) in (select (provider, day) from corrections where reason = 'copies' and log_source is null) as is_dropped
from copies_among('suspects')
anti join exported_again using (call_id)
anti join twins using (call_id)
union all by name
from exported_again
union all by name
select *, true as is_dropped from twins anti join exported_again using (call_id)
