-- A row per claim, bill's day and reason to doubt it, with the dollars in doubt, and how much less and more its calls may have cost.
-- Calls that are not on a bill cost between list price and the billed rate. See `least_rate` for days with no bill near.
with estimated as (
    select
        claim_id,
        day,
        reason as doubt,
        estimated_value + paid_usd as doubted_usd,
        -- What the bill was shared over may be copies, or a wrong list price, as well as real work.
        if(reason = 'exceeds_bill', least(paid_usd, list_value), list_value * least(1, coalesce(billed_ratio, least_rate(provider)))) as low_usd,
        list_value * greatest(1, billed_ratio) as high_usd,
        if(billed_ratio is null, 0, 0.005) as drift  -- of the billed rate, from line to line
    from judged_claims
    where reason not in ('logged_fee', 'undated_calls') and estimated_value is not null
)

select claim_id, day, doubt, doubted_usd, doubted_usd - (1 - drift) * low_usd as less_usd, (1 + drift) * high_usd - doubted_usd as more_usd
from estimated
union all
select claim_id, day, doubt, if(doubt = 'rounded_bill', 0, pico / 1e12), pico / 1e12 * (1 - least_factor), pico / 1e12 * (most_factor - 1)
from claim_amounts
join doubted_charges using (charge_id)
where not for_tag
union all
-- An attempt's share of the input line is then unknown. Its cached tokens may be on lines that it did not claim.
select claim_id, day, 'cache_double_count', paid_usd, paid_usd, list_value * greatest(1, billed_ratio) - paid_usd
from judged_claims
where is_doubled
