-- A row per task whose steps may be on another account's bill, with what they may have cost there: each as much as the
-- steps of the day's dearest task. On a busy key such steps mostly meet somebody's spend, so their tasks are among those
-- that hardly stand out from the background. Some meet none, and those `strays` show that the log holds such work.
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
    select task_id, steady_sum(usd) as background_usd
    from (select distinct task_id, channel_id, floor(second / width)::int as slot from own_steps join step_channels using (terms_id))
    join background using (channel_id, slot)
    group by task_id
),

judged as (
    select *, coalesce(usd, 0) < 2 * background_usd as is_faint
    from worked
    left join (select task_id, steady_sum(usd) as usd from fitted_costs group by task_id) using (task_id)
    left join others using (task_id)
)

select task_id, steps * max(usd / steps) over () as elsewhere_usd
from judged
qualify is_faint and sum(strays) filter (is_faint) over () > 0.01 * sum(steps) over ()
