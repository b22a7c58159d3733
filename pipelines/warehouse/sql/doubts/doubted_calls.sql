-- A row per task, model and day with calls whose own counts, or task, are in doubt. They can have cost more only by what the day's
-- bill leaves over for that model. With no bill, nothing bounds counts that do not tie.
-- Empty without rows in: calls where usage_doubt is not null or has_shared_worker or other_calls is not null
with suspects as (
    select *, 'untied_usage' as doubt from unnamed_calls where usage_doubt is not null
    union all  -- which, unlike `or`, lets statistics rule most rows out
    select *, 'shared_worker' from calls where has_shared_worker  -- a bill that names the request does not say whose it was
    union all
    select *, 'merged_calls' from unnamed_calls where other_calls is not null
),

grouped as (
    select
        suspects.provider, suspects.day, task_id, doubt, model_key, is_subscription,
        -- A call that counts no input can only have cost more.
        sum(list_usd) filter (prompt_tokens(suspects) > 0)::double as listed_usd,
        count(list_usd) < count(*) as lacks_price,
        sum(list_usd * other_calls)::double as others_usd
    from suspects
    join model_keys as known
        on (known.provider, known.day, known.model) is not distinct from (suspects.provider, suspects.day, suspects.model)
    where is_among(suspects.day, 'target_days')
    group by all
),

left_over as (
    select provider, day, model_key, greatest(0, steady_sum(spare_usd)) as left_usd
    from spare_charges
    semi join (from bill_days where covers_until is null) using (provider, day)
    group by all
),

-- Calls with no list price may be any part of what their task was billed.
billed as (
    select provider, day, task_id, sum(allocated_usd)::double as task_usd
    from allocations
    semi join (from grouped where lacks_price) using (provider, day, task_id)
    where day in (from target_days)
    group by all
)

select
    provider, day, task_id, doubt,
    coalesce(if(lacks_price, task_usd, null), listed_usd * coalesce(ratio, 1), 0) as cost_usd,
    if(doubt = 'merged_calls', 0, cost_usd) as doubted_usd,
    doubted_usd as less_usd,
    least(if(is_subscription, null, left_usd), case doubt when 'merged_calls' then others_usd * coalesce(ratio, 1) when 'shared_worker' then 0 end) as more_usd
from grouped
left join billed using (provider, day, task_id)
left join left_over using (provider, day, model_key)
left join billed_rates using (provider, day, model_key)
