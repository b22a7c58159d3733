-- A row per provider, day and model, with what it usually billed for a dollar at list price. A row with no model has
-- the provider's rate over the days around, for calls whose own day or model has none.
-- Empty without rows in: open_charges
with ratios as (
    select provider, day, model_key, pico / 1e12 / list_usd as ratio
    from (select *, case when has_list_amount then list_value when not hides_writes then priced_units end as list_usd from open_charges)
    where pico > 0 and list_usd > 100 * rounding and model_key is not null and ratio between 0.1 and 4
)

select provider, day, model_key, round(median(ratio), 6) as ratio from ratios group by all
union all
select provider, day + shift, null, round(median(ratio), 6) from ratios, unnest([-2, -1, 0, 1, 2]) as shifts(shift) group by all
