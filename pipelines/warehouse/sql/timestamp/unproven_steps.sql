-- A row per task, with what its steps may have cost if they are not where they were put. Steps that meet no spend, the
-- `strays`, show that the log holds such work. On another account's bill, each may cost as much as the steps of the day's
-- dearest task. On a busy key those mostly meet somebody's spend, so their tasks hardly stand out from the background.
-- Where strays are many, the keys may have been chosen wrongly, and the spend of the others is `refused_usd`.
with own_steps as (
    from timed_steps semi join (from step_channels where not is_lost) using (terms_id)
),

near_spend as (
    select step_id from step_slots join own_steps using (step_id) where second between slot * width - 20 and (slot + 1) * width + 20
),

worked as (
    select task_id, count(*) as steps, count(*) filter (step_id not in (from near_spend)) as strays from own_steps group by task_id
),

others as (
    select task_id, steady_sum(if(is_claimed, background.usd, null)) as background_usd, steady_sum(if(is_claimed, 0, buckets.usd)) as refused_usd
    from (
        select distinct task_id, channel_id, floor(second / width)::int as slot, is_claimed
        from own_steps
        join (select *, (terms_id, channel_id) in (select (terms_id, channel_id) from step_channels) as is_claimed from possible_channels) using (terms_id)
    )
    left join background using (channel_id, slot)
    left join buckets using (channel_id, slot)
    group by task_id
),

judged as (
    select *, coalesce(usd, 0) < 2 * background_usd as is_faint
    from worked
    left join (select task_id, steady_sum(usd) as usd from fitted_costs group by task_id) using (task_id)
    left join others using (task_id)
)

select
    task_id,
    if(is_faint and sum(strays) filter (is_faint) over () > 0.01 * sum(steps) over (), steps * max(usd / steps) over (), 0) as elsewhere_usd,
    if(sum(strays) over () > 0.1 * sum(steps) over (), refused_usd, 0) as refused_usd
from judged
