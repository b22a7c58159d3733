-- A row per kind of bill line and day within which its price changed, with the price of a unit on either side.
-- That shows where one of the model's rates lies between those of the two days before and the two days after, which
-- are steady and differ. Two days is as far as `list_reach` lets a day's figures depend.
-- Empty without rows in: charges where units is not null
with daily as (
    select
        provider, day, model_key, kind_of_line(charge) as kind,
        sum(pico) / 1e12 / steady_sum(units) as unit_usd,
        steady_sum(rounding) / steady_sum(units) + 1e-4 * unit_usd as error
    from charges as charge
    where units > 0 and pico > 0 and is_token(component)
    group by provider, day, model_key, kind
),

sides as (
    -- A side's rate is between the most of its days' lows and the least of their highs, if it is steady.
    select provider, day + shift as day, model_key, kind, count(*) as days, max(unit_usd - error) as low, min(unit_usd + error) as high
    from daily, unnest([-2, -1, 1, 2]) as shifts(shift)
    group by provider, daily.day + shift, model_key, kind, shift > 0
    having low <= high
),

changes as (
    select provider, day, model_key, kind, min(low) as lowest, min(high) as above, max(low) as below, max(high) as highest
    from sides
    group by all
    having sum(days) > 2 and below > 1.01 * above
)

select provider, day, model_key, kind, lowest, highest
from changes
join daily using (provider, day, model_key, kind)
qualify bool_or(unit_usd - error > above and unit_usd + error < below) over (partition by provider, day, model_key)
