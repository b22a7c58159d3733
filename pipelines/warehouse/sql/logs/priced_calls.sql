-- A row per model call with token counts, at list price. Counts that add up several prompts are priced as their mean is.
-- `shared` is all that the calls of one group have in common.
select
    struct_pack(
        line.day, task_id, attempt, role, run_id, variant, release, labels, source_file, log_head, log_source,
        provider := billing_provider, line.model, scope_id, api_key_id, source_scopes, source_keys, is_subscription,
        service_tier := billing_tier, line.speed, line.inference_geo, above_tokens,
        id_reuse, other_calls, has_bad_fee, has_shared_worker, summed_prompts,
        usage_doubt := coalesce(usage_doubt, case
            when left_out is not null then 'its list price leaves out ' || left_out
            when summed_prompts > 1 and (above_tokens > 0 or prompt_tokens(line) > up_to_tokens)
                then 'it adds up several prompts, and their price depends on the length of each'
        end),
        may_bill_earlier := is_after_midnight(timestamp, billing_tier),
        may_bill_later := is_before_midnight(timestamp, billing_tier),
        is_past_watermark := coalesce(timestamp >= covers_until, false),
        omits_cache_life := cache_write_1h_tokens is null,
        has_fees := tool_fees_usd > 0,
        is_text := media_tokens is null
    ) as shared,
    timestamp, source_line, request_id, input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens,
    output_tokens, media_tokens, web_search_requests, tool_fees_usd,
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
