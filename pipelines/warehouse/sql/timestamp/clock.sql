-- One row: how far the logs' clock is from the provider's, as the shift at which busy minutes line up best. It also takes
-- up the usual length of a call, where one side stamps its start and the other its end. A few minutes cannot tell.
with ticks as (
    select floor(second / 5) * 5 + 2.5 as second, count(*) as lines
    from (select second from steps union all select seconds_into($day, timestamp) from calls where day = $day)
    group by all
),

minutes as (
    select slot, steady_sum(usd) as usd
    from billed_slots
    join metered_channels using (channel_id)
    where width = 60
    group by slot, kind
),

fits as (
    select shift, round(steady_sum(sqrt(lines * usd)), 9) as fit, count(distinct slot) as busy_minutes
    from (
        select shift, floor((second + shift) / 60) as slot, sum(lines) as lines
        from ticks, range(-240, 241, 5) as shifts(shift)
        group by all
    )
    join minutes using (slot)
    group by shift
)

select
    coalesce(max(busy_minutes) >= 30, false) as is_fitted,
    if(is_fitted, quantile_disc(shift, 0.5), 0) as shift
from fits
where fit = (select max(fit) from fits)
