-- A row per claim: one component, such as output tokens, of all the calls that a bill cannot tell apart. Matching works
-- on claims because they are few. `off_bill` says why one can be on no bill.
with described as (
    select
        totals.*, unnest(terms), price.model_key,
        price.up_to_tokens is null and price.above_tokens > 0 as is_long,
        rate_of(price, component) as rate,
        if(starts_with(component, 'cache_write'), price.input_usd, rate) as plain_rate,
        -- Cache writes of no stated lifetime are priced as short ones, and may have been long.
        if(component = 'cache_write' and not terms.knows_cache_life, price.cache_write_1h_usd, null) as long_rate
    from (select terms_id, component, sum(units) as units from attempt_units group by all) as totals
    join call_terms using (terms_id)
)

select
    row_number() over (order by terms_id, component) as claim_id,
    -- A family is claims that differ only in how near midnight they are.
    dense_rank() over (order by
        provider, day, model, service_tier, speed, inference_geo, above_tokens, api_key_id, scope_id, source_keys,
        source_scopes, tagged_task, has_task, knows_cache_life, described.off_bill, price_day, is_past_watermark, component
    ) as family_id,
    described.* exclude (off_bill),
    usable(api_key_id, source_keys) as keys,
    usable(scope_id, source_scopes) as scopes,
    (provider, day, 'key', keys) in (from unlisted_names) as has_unlisted_keys,
    (provider, day, 'scope', scopes) in (from unlisted_names) as has_unlisted_scopes,
    units * rate::double as list_value,
    units * plain_rate::double as plain_value,  -- as a bill that hides cache writes would count it
    case
        when described.off_bill is not null then described.off_bill
        when day is null then 'undated_calls'
        when billed_usd is null then 'missing_bill'
        when is_past_watermark then 'past_watermark'
        when is_token(component) and list_contains(uncharged_tiers, service_tier) then 'uncharged_tier'
    end as off_bill
from described
left join bill_days using (provider, day)
