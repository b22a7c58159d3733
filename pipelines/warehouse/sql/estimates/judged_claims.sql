-- A row per claim of the target days, with the `reason` that its cost is not billed money, where it is not.
-- A tag that the bill gives no units for still covers the calls that name it, and its own task's.
with under_tags as (
    select distinct claim_id, true as is_under_tag
    from (select *, unnest(['', tagged_task]) as bill_tag from matched_claims) as claim
    join open_charges as charge using (provider, day, bill_tag)
    where charge.tagged_task is not null and (charge.component = 'total' or charge.units is null and charge.rate is null and charge.model_key = claim.model_key) and (
        is_named(keys, charge.api_key_id, charge.api_key_name)
        or is_named(scopes, charge.scope_id, charge.scope_name)
        or (keys is null or bill_tag <> '') and charge.tagged_task = claim.tagged_task
    )
),

-- The rate that the claim's own day billed it at.
paid as (select claim_id, day, sum(pico) / 1e12 / nullif(steady_sum(taken), 0) as whole_usd from claim_amounts group by all),

roundings as (select provider, day, max(rounding) as rounding from open_charges group by all),

measured as (
    select
        claim.*,
        is_under_tag is not null as is_under_tag,
        is_collapsed,
        rounding,
        clamp(whole_usd / units, 0, coalesce(4 * rate, 1)) as paid_rate,
        -- The bill's own list price, over ours.
        if(is_list_price, implied_rate, 1) as listed_ratio,
        coalesce(
            paid_rate / nullif(rate, 0), if(is_list_price, null, implied_rate * (1 - discount)), listed_ratio * coalesce(own.ratio, usual.ratio)
        ) as billed_ratio,
        (1 - unplaced) * coalesce(units * paid_rate, list_value * billed_ratio, 0) as paid_usd,
        unplaced > 0.01 and coalesce(unplaced * list_value > rounding, true) as is_in_excess,
        component = 'input' and (provider, day, claim.model_key) in (select (provider, day, model_key) from doubled_cache) as is_doubled
    from matched_claims as claim
    left join under_tags using (claim_id)
    left join paid using (claim_id, day)
    left join bill_days using (provider, day)
    left join roundings using (provider, day)
    left join implied_rates using (provider, day, model_key, component)
    left join billed_rates as own using (provider, day, model_key)
    left join (select provider, day, ratio from billed_rates where model_key is null) as usual using (provider, day)
    where is_among(day, 'target_days')
)

select
    *,
    case
        when component = 'tool_fees' then if(unplaced > 1e-9, 'logged_fee', null)
        when off_bill is not null then off_bill
        when is_under_tag then null
        when unplaced = 1 and is_collapsed then 'collapsed_grouping'
        when unplaced = 1 and is_unmeasured then 'unpriced_model'
        when min(unplaced) over (partition by terms_id) = 1 then 'not_on_bill'
        when is_in_excess and is_doubled is not true then 'exceeds_bill'
    end as reason,
    -- What a unit is estimated at, as a multiple of `rate`.
    case
        when reason = 'logged_fee' then unplaced
        when reason in ('exceeds_bill', 'not_on_bill', 'another_account', 'partial_bill') then unplaced * coalesce(billed_ratio, 1)
        else listed_ratio
    end as estimated_share,
    case
        when rate is null and reason = 'exceeds_bill' then units * unplaced * paid_rate
        when reason <> 'unpriced_model' then list_value * estimated_share
    end as estimated_value
from measured
