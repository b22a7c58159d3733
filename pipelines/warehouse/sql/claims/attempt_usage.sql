-- A row per attempt and set of terms: all that a bill could tell its calls apart by. Calls with audio or images stay apart.
select
    {
        provider: provider, day: day, model: model, service_tier: service_tier, speed: speed,
        inference_geo: inference_geo, above_tokens: above_tokens,
        api_key_id: api_key_id, scope_id: scope_id, source_keys: source_keys, source_scopes: source_scopes,
        tagged_task: if(tag.task_id is null, null, task_id), has_task: task_id is not null,
        knows_cache_life: cache_write_1h_tokens is not null, has_fees: coalesce(tool_fees_usd > 0, false),
        has_media: media_tokens is not null, off_bill: if(is_subscription, 'subscription', off_bill), price_day: price_day,
        is_past_watermark: is_past_watermark, may_bill_earlier: may_bill_earlier, may_bill_later: may_bill_later
    } as terms,
    task_id,
    attempt,
    caller_of(logged, model) as caller_id,
    media_tokens,
    sum(sign)::bigint as media_times,
    sum(sign * input_tokens)::bigint as input,
    sum(sign * cache_read_tokens)::bigint as cache_read,
    sum(sign * (cache_write_tokens - coalesce(cache_write_1h_tokens, 0)))::bigint as cache_write,
    sum(sign * cache_write_1h_tokens)::bigint as cache_write_1h,
    sum(sign * output_tokens)::bigint as output,
    sum(sign * web_search_requests)::bigint as web_search,
    sum(fee_sign * tool_fees_usd) as tool_fees_usd
from open_groups as logged
left join (
    select distinct provider, day + shift as day, tagged_task as task_id
    from open_charges, unnest(range(-1, coalesce(last_day - day, 0) + 2)::int[]) as shifts(shift)
    where tagged_task is not null
) as tag using (provider, day, task_id)
group by all
