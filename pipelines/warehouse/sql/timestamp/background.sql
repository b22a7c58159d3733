-- A row per channel and slot with steps, where others use the key too. `usd` is their usual spend in a slot: the mean of
-- the nearest slots with no step, less the noise that calls with counts leave in them.
with worked as (
    select distinct channel_id, slot, true as is_worked
    from (
        select distinct terms_id, width, floor((second + 60 * side) / width)::int as slot
        from timed_steps, (values (-1), (0), (1)) as sides(side), (select distinct width from step_channels)
    )
    join step_channels using (terms_id, width)
),

timeline as (
    select *, count(*) filter (is_worked is null) over (partition by channel_id order by slot) as pause
    from (
        select channel_id, unnest(range(86400 // width)) as slot
        from (select distinct channel_id, width from step_channels where not is_lost)
        semi join (from buckets anti join worked using (channel_id, slot)) using (channel_id)
    )
    left join worked using (channel_id, slot)
    left join buckets using (channel_id, slot)
),

averaged as (
    select
        channel_id, slot, is_worked, usd as slot_usd,
        steady_sum(if(is_worked, 0, coalesce(usd, 0))) over nearest / count(*) filter (is_worked is null) over nearest as usd
    from timeline
    window nearest as (partition by channel_id order by pause range between 30 preceding and 30 following)
)

select
    channel_id, slot,
    usd * greatest(0, 1 - greatest(0, steady_sum(slot_usd) over day - left_usd) / (steady_sum(usd) over day + 1e-15)) as usd
from averaged
join channels using (channel_id)
window day as (partition by channel_id)
qualify is_worked
