-- A row per model call with token counts, at list price. Counts that add up several prompts are priced as their mean is.
select
    billing_provider as provider,
    billing_tier as service_tier,
    above_tokens,
    line.* exclude (provider, service_tier, usage_doubt),
    coalesce(usage_doubt, case
        when left_out is not null then 'its list price leaves out ' || left_out
        when summed_prompts > 1 and (above_tokens > 0 or prompt_tokens(line) > up_to_tokens)
            then 'it adds up several prompts, and their price depends on the length of each'
    end) as usage_doubt,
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
    and (above_tokens = 0 or prompt_tokens(line) > above_tokens * coalesce(summed_prompts, 1))
    and (up_to_tokens is null or prompt_tokens(line) <= up_to_tokens * coalesce(summed_prompts, 1))
where kind = 'call' and input_tokens is not null
