-- A row per task and provider with dollars placed by time on the day.
select
    provider, $day as day, task_id, allocated_usd,
    least(allocated_usd, round(low_usd, 9)) as low_usd,
    greatest(allocated_usd, round(high_usd, 9)) as high_usd
from (
    select provider, task_id, to_usd(sum(placed.pico)) as allocated_usd
    from timestamp_allocations as placed
    join day_charges using (charge_id)
    group by all
)
join (
    select provider, task_id, steady_sum(low_usd)::decimal(38, 12) as low_usd, steady_sum(high_usd)::decimal(38, 12) as high_usd
    from fitted_costs
    join channels using (channel_id)
    group by all
) using (provider, task_id)
