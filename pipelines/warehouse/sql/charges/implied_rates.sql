-- A row per model and day whose bill has no units and is under the logs' list price by one and the same ratio on three
-- kinds of token or more. That is a discount: calls from elsewhere would not be in such exact proportion.
with billed as (
    select provider, day, model_key, api_key_id, grouping(api_key_id) as is_whole, component, sum(billed_usd)::double as usd, sum(rounding_usd)::double as rounding
    from with_rates('ledger')
    where day in (from context_days) and is_token(component) and quantity is null and list_usd is null
        and (provider, day) not in (select (provider, day) from counts)
    group by provider, day, model_key, component, rollup (api_key_id)
),

logged as (
    select provider, day, model_key, component, sum(tokens * rate_of(price, component))::double as listed_usd
    from (
        select
            provider, day, model, service_tier, speed, inference_geo, above_tokens,
            sum(input_tokens) as input, sum(cache_read_tokens) as cache_read, sum(output_tokens) as output,
            sum(cache_write_tokens - coalesce(cache_write_1h_tokens, 0)) as cache_write, sum(cache_write_1h_tokens) as cache_write_1h
        from call_groups
        semi join billed using (provider, day)
        where not is_subscription
        group by all
    ) unpivot (tokens for component in (input, cache_read, cache_write, cache_write_1h, output)) as used
    join (select model_key, price from prices as price)
        on is_price_of(price, used) and price.above_tokens = used.above_tokens
    where tokens > 0
    group by all
),

compared as (
    select *, steady_sum(usd) over payer / steady_sum(listed_usd) over payer as ratio
    from billed
    join logged using (provider, day, model_key, component)
    window payer as (partition by provider, day, model_key, api_key_id, is_whole)
),

proportional as (
    select provider, day, model_key, any_value(ratio) as ratio
    from compared
    group by provider, day, model_key, api_key_id, is_whole
    having count(*) filter (usd > 20 * coalesce(rounding, 0)) >= 3
        and bool_and(abs(usd - ratio * listed_usd) <= 0.002 * usd + 2 * coalesce(rounding, 0))
)

select provider, day, model_key, max(ratio) as implied_rate
from proportional
join bill_days using (provider, day)
group by provider, day, model_key, discount
having implied_rate between 0.3 and 0.99 * (1 - discount)
