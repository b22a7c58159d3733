-- A row per task and provider with dollars placed by time on the day. The range is a factor either way, which grows with
-- each doubt in `fitted_costs`. Errors in single slots partly cancel, so they add up as squares. The weights were chosen
-- on simulated fleets, for the range to hold a little over nine true costs in ten.
with doubts as (
    select
        provider, task_id,
        steady_sum(columns(['usd', 'slots_usd', 'left_usd', 'contested', 'shared', 'rival'])),
        sqrt(steady_sum(columns(['squares', 'contested_squares', 'shared_squares']))),
        -- A whole day's bucket has no pause to show what others spent.
        steady_sum(if(is_capped or is_unseen or width = 86400, 0, fitted_usd)) as own_usd,
        -- Nor does it show whose steps were the dear ones. A lost call may be all of it.
        steady_sum(if(width = 86400, least(slots_usd, if(kept_at_most is null, 5 * usd, null)), 0)) as blind_usd,
        steady_sum(if(is_unseen, left_usd, 0)) as unseen_usd,
        steady_sum(usd * kept_at_most) as cap_usd
    from fitted_costs
    join channels using (channel_id)
    group by provider, task_id
),

ranged as (
    select
        *,
        1.5 * (contested / (usd + 1e-15)) ** 4
            + (2.6 * contested_squares + 2.9 * shared + 3.8 * shared_squares + 0.01 * squares) / (usd + 1e-15) as spread,
        own_usd * exp(-spread) as low_usd,
        least(least(greatest(usd * exp(0.39 * spread) + 0.5 * rival, blind_usd), slots_usd + 0.1 * squares) + unseen_usd, left_usd, cap_usd) as high_usd
    from doubts
)

select
    provider, $day as day, task_id,
    coalesce(placed_usd, 0) as allocated_usd,
    least(allocated_usd, round(if(refused_usd > 0, 0, low_usd), 9)::decimal(38, 12)) as low_usd,
    greatest(allocated_usd, round(greatest(high_usd + coalesce(refused_usd, 0), elsewhere_usd), 9)::decimal(38, 12)) as high_usd
from ranged
left join unproven_steps using (task_id)
left join (
    select provider, task_id, to_usd(sum(placed.pico)) as placed_usd
    from timestamp_allocations as placed
    join day_charges using (charge_id)
    group by all
) using (provider, task_id)
where task_id is not null
