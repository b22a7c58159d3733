-- A row per model call with token counts, at list price.
select
    billing_provider as provider,
    billing_tier as service_tier,
    above_tokens,
    line.* exclude (provider, service_tier),
    to_usd(
        cost(input_tokens, input_pico)
        + cost(cache_read_tokens, cache_read_pico)
        + cost(cache_write_tokens - coalesce(cache_write_1h_tokens, 0), cache_write_pico)
        + cost(cache_write_1h_tokens, cache_write_1h_pico)
        + cost(output_tokens, output_pico)
        + cost(web_search_requests, web_search_pico)
        + if(media_tokens is null, 0, media_surcharge(media_tokens, price))
    ) as list_usd
from distinct_lines as line
join call_prices as price
    on is_price_of(price, line) and holds_at(price, timestamp)
    and (above_tokens = 0 or input_tokens + cache_read_tokens + cache_write_tokens > above_tokens)
    and (up_to_tokens is null or input_tokens + cache_read_tokens + cache_write_tokens <= up_to_tokens)
where kind = 'call' and input_tokens is not null
