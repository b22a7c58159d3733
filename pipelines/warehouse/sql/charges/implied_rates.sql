-- A row per model, day and component that a bill with no units charges at other than the expected rate. Where three
-- kinds of token on a key, or two at the expected rate, are in one exact proportion to the logs, the logs are that key's
-- calls: others would not fit so well. A lower proportion is then a discount, and another on one line a stale price.
-- Empty without rows in: ledger where quantity is null and day in (from context_days)
with billed as (
    select
        provider, day, model_key, api_key_id, grouping(api_key_id) as is_whole, component,
        steady_sum(coalesce(list_usd, line.billed_usd / (1 - discount))) as usd,
        coalesce(sum(rounding_usd), 0)::double as rounding
    from with_rates('ledger') as line
    join bill_days using (provider, day)
    where day in (from context_days) and is_token(component) and quantity is null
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

compared as (select *, usd / listed_usd as ratio from billed join logged using (provider, day, model_key, component) where listed_usd > 0),

proportional as (
    select provider, day, model_key, one.api_key_id, is_whole
    from compared as one
    join compared as other using (provider, day, model_key, is_whole)
    where one.api_key_id is not distinct from other.api_key_id and other.usd > 20 * other.rounding and one.ratio between 0.3 and 1.005
        and abs(other.usd - one.ratio * other.listed_usd) <= other.usd * (0.002 + one.rounding / one.usd) + other.rounding
        and one.usd > 100 * one.rounding
    group by provider, day, model_key, one.api_key_id, is_whole, one.component, one.ratio
    having count(*) >= if(one.ratio > 0.995, 2, 3)
)

select provider, day, model_key, component, max(ratio) as implied_rate
from compared
semi join proportional
    on (proportional.provider, proportional.day, proportional.model_key, proportional.api_key_id, proportional.is_whole)
    is not distinct from (compared.provider, compared.day, compared.model_key, compared.api_key_id, compared.is_whole)
where ratio between 0.2 and 5 and abs(usd - listed_usd) > 0.01 * usd + rounding
group by all
