-- One row: the hours, whole or half, to add to the steps' times, as when a log is in local time. A shift counts if the
-- steps meet the provider's bursts of spend twice as well there as at any other, give or take the clock's few minutes.
with levels as (
    select slot, steady_sum(sqrt(usd)) as level
    from billed_slots
    join metered_channels using (channel_id)
    where width = 60
    group by slot
),

bursts as (
    select slot, coalesce(level, 0) - steady_sum(coalesce(level, 0)) over around / count(*) over around as burst
    from range(1440) as minutes(slot)
    left join levels using (slot)
    where (select count(*) from levels) >= 30
    window around as (order by slot rows between 15 preceding and 15 following)
),

fits as (
    select hours, steady_sum(sqrt(lines) * burst) as fit, count(*) as busy_minutes
    from (select floor(second / 60)::int as minute, count(*) as lines from logged_steps group by all)
    cross join (select halves, halves / 2 as hours, skew from range(-28, 29) as zones(halves), range(-4, 5) as skews(skew))
    join bursts on slot = minute + 30 * halves + skew
    group by hours, skew
),

best as (select hours, max(fit) as fit, max(busy_minutes) as busy_minutes from fits group by hours)

select coalesce(max(hours), 0) as hours_off
from best
where busy_minutes >= 30 and fit > 2 * (select greatest(max(fit), 0) from best as other where other.hours <> best.hours)
