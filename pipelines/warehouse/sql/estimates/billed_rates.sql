-- A row per provider, day and model, with what it usually billed for a dollar at list price. A row with no model has
-- the provider's rate over the days around, for calls whose own day or model has none.
-- Empty without rows in: open_charges
with ratios as (
    select provider, day, model_key, pico / 1e12 / list_usd as ratio, list_usd, rounding
    from (
        select *, case
            when has_list_amount then list_value * coalesce(implied_rate, 1)
            when implied_rate is not null then list_value
            when not hides_writes then priced_units
        end as list_usd
        from open_charges
    )
    where pico > 0 and list_usd > 100 * rounding and model_key is not null and ratio between 0.1 and 4
),

pools as (
    select *, median(ratio) over (partition by provider, day, model_key) as middle
    from (
        from ratios
        union all
        select provider, day + shift, null, ratio, list_usd, rounding from ratios, unnest([-2, -1, 0, 1, 2]) as shifts(shift)
    )
)

-- Lines that differ from the middle one only as rounding makes them are averaged.
select
    provider, day, model_key,
    round(coalesce(steady_sum(if(is_alike, ratio * list_usd, null)) / nullif(steady_sum(if(is_alike, list_usd, null)), 0), any_value(middle)), 6) as ratio
from (select *, rounding > 0 and abs(ratio / middle - 1) < 0.02 as is_alike from pools)
group by provider, day, model_key
