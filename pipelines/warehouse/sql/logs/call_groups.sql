-- A row per attempt, day and way of being billed: the batch's calls, added up.
select
    day, task_id, attempt, role, run_id, variant, release, labels, source_file, log_source,
    provider, model, scope_id, api_key_id, source_scopes, source_keys, is_subscription,
    service_tier, speed, inference_geo, above_tokens,
    is_after_midnight(timestamp, service_tier) as may_bill_earlier,
    is_before_midnight(timestamp, service_tier) as may_bill_later,
    coalesce(timestamp >= covers_until, false) as is_past_watermark,
    cache_write_1h_tokens is null as omits_cache_life,
    tool_fees_usd > 0 as has_fees,
    calls.media_tokens is null as is_text,
    if(count(media_tokens) = 0, null, media_sum(string_agg(media_tokens, ','))) as media_tokens,
    count(*) as calls,
    min(timestamp) as first_at,
    max(timestamp) as last_at,
    if(count(summed_prompts) = 0, min(input_tokens + cache_read_tokens + cache_write_tokens), null) as smallest_prompt_tokens,
    if(count(summed_prompts) = 0, max(input_tokens + cache_read_tokens + cache_write_tokens), null) as largest_prompt_tokens,
    sum(columns([
        'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'cache_write_1h_tokens', 'output_tokens',
        'web_search_requests', 'tool_fees_usd'
    ]))
from calls
left join (select provider, day, covers_until from bill_days where covers_until is not null) using (provider, day)
where filed_day(day) in (from batch_days) and (day >= $first_day or $has_undated)
group by all
