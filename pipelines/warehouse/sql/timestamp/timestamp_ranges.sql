-- A row per task and provider with dollars placed by time on the day. The range is a factor either way, which grows with
-- each doubt in `fitted_costs`. The weights make it hold nine true costs in ten, on simulated fleets.
with doubts as (
    select
        provider, task_id,
        steady_sum(columns(['usd', 'fitted_usd', 'slots_usd', 'left_usd', 'contested', 'contested_squares', 'squares', 'shared', 'shared_squares', 'rival'])),
        steady_sum(if(may_be_others, 0, fitted_usd)) as surer_usd,
        steady_sum(usd * kept_at_most) as cap_usd
    from fitted_costs
    join channels using (channel_id)
    group by provider, task_id
),

ranged as (
    select
        *,
        (0.5 * contested + 1.0 * sqrt(contested_squares) + 0.1 * sqrt(squares) + 1.5 * shared) / (usd + 1e-15) as spread,
        surer_usd * exp(-spread) as low_usd,
        least(usd * exp(spread) + rival, slots_usd + 0.1 * sqrt(squares), left_usd, cap_usd) as high_usd
    from doubts
)

select
    provider, $day as day, task_id,
    coalesce(placed_usd, 0) as allocated_usd,
    least(allocated_usd, round(low_usd, 9)::decimal(38, 12)) as low_usd,
    greatest(allocated_usd, round(high_usd, 9)::decimal(38, 12)) as high_usd
from ranged
left join (
    select provider, task_id, to_usd(sum(placed.pico)) as placed_usd
    from timestamp_allocations as placed
    join day_charges using (charge_id)
    group by all
) using (provider, task_id)
where task_id is not null
