-- A row per claim, bill's day and reason to doubt it, with the dollars in doubt, and how much less and more its calls may have cost.
-- Calls that are not on a bill cost between list price and the billed rate. See `least_rate` for days with no bill near.
-- A bill with no units may hide a discount or a stale price, but for the models whose lines the logs bear out.
with unitless_bills as (
    select provider, day, coalesce(list(model_key) filter (is_proven), []) as proven_models
    from (
        select provider, day, model_key, max(covered_pico) > 0 and bool_and(least_factor is null or has_sure_rate) as is_proven
        from matched_charges
        left join (from doubted_charges where doubt = 'inferred_units') using (charge_id)
        where units is null and is_token(component)
        group by all
    )
    group by all
),

estimated as (
    select
        claim_id,
        day,
        reason as doubt,
        estimated_value + paid_usd as doubted_usd,
        -- What the bill was shared over may be copies, or a wrong list price, as well as real work.
        if(reason = 'exceeds_bill', least(paid_usd, list_value), list_value * least(1, coalesce(billed_ratio, least_rate(provider))) * if(model_key not in proven_models, 0.6, 1)) as low_usd,
        greatest(list_value * greatest(if(model_key not in proven_models, hidden_markup(), 1), billed_ratio), units * long_rate::double) as high_usd,
        case when billed_ratio is null then 0 when rounding > 0 then 0.02 else 0.005 end as drift  -- of the billed rate, from line to line
    from judged_claims
    left join unitless_bills using (provider, day)
    where reason not in ('logged_fee', 'undated_calls') and estimated_value is not null
),

spread as (
    select
        claim_id, charge.provider, day, charge.model_key, charge.component,
        sum(claim_amounts.pico) / 1e12 as paid_usd,
        steady_sum(taken) as paid_share,
        min(claim_amounts.pico / 1e12 / taken) as lowest_usd,
        max(claim_amounts.pico / 1e12 / taken) as highest_usd,
        min(logged_share) >= 0.99 as is_met
    from claim_amounts
    join matched_charges as charge using (charge_id, day)
    where not for_tag and taken > 0.001 and charge.pico > 500 * rounding * 1e12 and day in (from target_days)
    group by all
    having highest_usd > 1.01 * lowest_usd
),

-- Lines that the logs cover settle one task's total, but not which of several tasks had the dearer ones.
contested as (
    select provider, day, model_key, component
    from spread
    join (select claim_id, task_id from matched_claims join attempt_units using (terms_id, component)) using (claim_id)
    group by all
    having min(task_id) <> max(task_id)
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
union all
-- Calls that do not say their tier or key, spread over lines at different rates. Any one may have been at either end.
select claim_id, day, 'mixed_rates', paid_usd, paid_usd - paid_share * lowest_usd, paid_share * highest_usd - paid_usd
from spread
where not is_met or claim_id in (select claim_id from spread semi join contested using (provider, day, model_key, component))
union all
select claim_id, day, 'rounded_bill', 0, 0, list_value
from judged_claims
where paid_usd = 0 and reason is null and not is_under_tag and list_value <= 2 * rounding
