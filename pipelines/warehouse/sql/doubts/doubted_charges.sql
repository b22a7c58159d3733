-- A row per charge and reason that its split among calls may be wrong, with the least and the most that they may have
-- cost, as multiples of what they were given.
-- Empty without rows in: claim_amounts
with used as (
    select
        charge.*,
        pico / 1e12 as billed_usd,
        covered_pico / 1e12 as covered_usd,
        least(coalesce(ratio, 1), 1 - discount) as usual_ratio,
        -- How far rounding moved the line, going by the rate that larger lines show. Null where that is unknown.
        abs(logged_value * coalesce(ratio, if(bool_or(implied_rate is not null) over (partition by provider, day), null, 1 - discount))
            / nullif(covered_usd, 0) - 1) as off_usual,
        logged_value / logged_share as logged_rate_usd,
        covered_pico / pico >= 0.99 as is_covered,
        rates, is_exceeded
    from matched_charges as charge
    join bill_days using (provider, day)
    left join (select provider, day, ratio from billed_rates where model_key is null) using (provider, day)
    join (
        select charge_id, count(distinct rate) as rates, bool_or(unplaced > 0.01 and unplaced * claim.list_value > rounding) as is_exceeded
        from claim_amounts
        join matched_claims as claim using (claim_id)
        join (select charge_id, rounding from matched_charges) using (charge_id)
        where not for_tag and component <> 'tool_fees'
        group by all
    ) using (charge_id)
    where day in (from target_days) and pico >= 0 and logged_share > 0
),

-- A stale list price moves all of a model's lines alike. So the logs meet a bill with no units only if they equal one
-- key's line, or several lines that chance would not all have matched.
unitless as (
    select
        *,
        count(distinct api_key_id) over line as keys,
        -- Calls that fill one key and spill onto another do not equal either. One line of several may be met by chance.
        bool_and(is_covered and if(implied_rate is null, not is_exceeded, has_sure_rate)) over model as is_met,
        keys > 1 and not is_tool(component) and count(distinct component) over model = 1 as may_be_chance,
        steady_sum(covered_usd) over line as all_covered_usd,
        steady_sum(billed_usd) over line as all_billed_usd,
        min(billed_usd) over line as least_billed_usd
    from used
    where units is null
    window model as (partition by provider, day, model_key), line as (partition by provider, day, model_key, component)
)

select
    charge_id,
    'inferred_units' as doubt,
    -- Even a sure rate is good only to the 0.2% that implied_rates.sql allows.
    clamp(least(if(keys > 1, least_billed_usd / all_covered_usd, 1), 1 / implied_rate), 0.25, if(has_sure_rate, 0.998, 0.7)) as least_factor,
    clamp(greatest(all_billed_usd / all_covered_usd, if(has_sure_rate or is_tool(component), 1, hidden_markup()) / coalesce(implied_rate, 1)), 1, 4) as most_factor
from unitless
where covered_usd > 0 and (not is_met and not is_tool(component) or is_exceeded or may_be_chance or implied_rate is not null)
union all
-- A discount that the day's tokens show may be on its tools too, whose lines have no units to say.
select charge_id, 'inferred_units', least_implied, 1
from (
    select
        *,
        min(implied_rate) over own_day as least_implied,
        -- Then the implied rate is one stale price, and no discount.
        bool_or(is_token(component) and is_covered and implied_rate is null and billed_usd > 100 * rounding) over own_day as has_full_price
    from unitless
    window own_day as (partition by provider, day)
)
where is_tool(component) and covered_usd > 0 and not is_exceeded and least_implied < 1 and not has_full_price
union all
-- Dearer than its units explain, so some were fast, regional or long: which, only a covered line at one rate settles.
select charge_id, 'mixed_rates', clamp(1 / markup, 0.25, 1), clamp(greatest(markup, if(rates > 1, 1 / markup, 1)), 1, 4)
from (select *, billed_usd / nullif(usual_ratio * logged_rate_usd, 0) as markup from used)
where units is not null and is_exact and top_markup > 1 and abs(markup - 1) * billed_usd > 0.01 * billed_usd + rounding
    and if(is_covered, rates > 1 and markup < 1, markup > 1 and not has_list_amount)
union all
-- The price changed within the day, and nothing says when.
select charge_id, 'mixed_rates', least(1, lowest * units / billed_usd), greatest(1, highest * units / billed_usd)
from used
join changing_rates using (provider, day, model_key)
where kind = kind_of_line(used) and billed_usd > 0 and units > 0
union all
select charge_id, 'rounded_bill', greatest(0, 1 - error), 1 + error
from (select *, least(if(logged_share < 1, 2, 1) * rounding / billed_usd, off_usual + 0.004) as error from used where covered_usd > 0)
where error > 0.001
