-- A row per charge and attempt. Each charge gives up the same fraction of what it has left as its channel.
with amounts as (
    select
        meter_id as group_id,
        day,
        charge_id,
        if(fraction > 1 - 1e-9, pico_left, round(pico_left * fraction)::hugeint) as pico
    from day_charges
    join (
        select channel_id, steady_sum(fitted_usd) / any_value(left_usd) as fraction
        from fitted_costs
        join channels using (channel_id)
        group by channel_id
    ) using (channel_id)
    where pico_left > 0
),

users as (
    select meter_id as group_id, task_id, attempt, round(fitted_usd * 1e12)::hugeint + 1 as units
    from fitted_costs
    join meters using (channel_id)
)

from split_among_attempts('amounts', 'users', 'timestamp')
