-- A row per model, day and component on a bill with no units, and `pairing` of calls with keys that may have paid for
-- them: all the calls, or those that name no key, with one key, all or all but one; and a key's own calls with it.
-- Empty without rows in: ledger where quantity is null and day in (from context_days)
with by_key as (
    select
        provider, day, model_key, component, coalesce(api_key_id, '') as key,
        steady_sum(coalesce(list_usd, line.billed_usd / (1 - discount))) as usd,
        coalesce(sum(rounding_usd), 0)::double as rounding,
        bool_or(list_usd is not null) as is_list_price
    from with_rates('ledger') as line
    join bill_days using (provider, day)
    where day in (from context_days) and is_token(component) and quantity is null and request_id is null
        and (provider, day) not in (select (provider, day) from counts)
    group by all
),

whole as (
    select provider, day, model_key, component, steady_sum(columns(['usd', 'rounding'])), bool_or(is_list_price) as is_list_price
    from by_key
    group by all
),

billed as (
    select *, 'only ' || key as keys, unnest(['all', 'keyless', 'key ' || key]) as calls from by_key
    union all by name
    select *, 'all' as keys, unnest(['all', 'keyless']) as calls from whole
    union all by name
    select
        whole.* replace (whole.usd - coalesce(by_key.usd, 0) as usd, whole.rounding - coalesce(by_key.rounding, 0) as rounding),
        'without ' || key as keys, unnest(['all', 'keyless']) as calls
    from whole
    join (
        select provider, day, model_key, key from by_key group by provider, day, model_key, key
        qualify count(*) over (partition by provider, day, model_key) > 2
    ) using (provider, day, model_key)
    left join by_key using (provider, day, model_key, component, key)
),

logged as (
    select used.provider, bill_day as day, model_key, component, calls, sum(tokens * rate_of(price, component))::double as listed_usd
    from (
        select *, unnest(['all', coalesce('key ' || api_key_id, 'keyless')]) as calls
        from (
            select
                provider, price_day as day, call.day as bill_day, model, service_tier, speed, inference_geo, above_tokens, api_key_id,
                sum(sign * input_tokens) as input, sum(sign * cache_read_tokens) as cache_read, sum(sign * output_tokens) as output,
                sum(sign * (cache_write_tokens - coalesce(cache_write_1h_tokens, 0))) as cache_write,
                sum(sign * cache_write_1h_tokens) as cache_write_1h
            from open_groups as call
            semi join whole using (provider, day)
            where not is_subscription and off_bill is null
            group by provider, price_day, call.day, model, service_tier, speed, inference_geo, above_tokens, api_key_id
        )
    ) unpivot (tokens for component in (input, cache_read, cache_write, cache_write_1h, output)) as used
    join (select model_key, price from prices as price)
        on is_price_of(price, used) and price.above_tokens = used.above_tokens
    where tokens > 0
    group by all
)

select provider, day, model_key, component, calls || ' on ' || keys as pairing, usd, rounding, is_list_price, listed_usd, usd / listed_usd as ratio
from billed
join logged using (provider, day, model_key, component, calls)
where listed_usd > 0
