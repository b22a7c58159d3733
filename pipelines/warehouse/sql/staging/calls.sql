create or replace temp macro cost(units, rate) as if(coalesce(units, 0) = 0, 0, units::hugeint * rate);

create or replace temp table call_prices as
select
    * exclude (model_key, top_markup) rename (provider as billing_provider),
    to_pico(columns('(.*)_usd'))::bigint as '\1_pico'
from new_prices;

insert into calls by name
select
    billing_provider as provider,
    above_tokens,
    work.* exclude (
        provider, kind, filed_day, log_id, log_head, key_hash, tool, result, reason,
        task_rank, revision, trace_id, span_id, parent_span_id
    ),
    to_usd(
        cost(input_tokens, input_pico)
        + cost(cache_read_tokens, cache_read_pico)
        + cost(cache_write_tokens - coalesce(cache_write_1h_tokens, 0), cache_write_pico)
        + cost(cache_write_1h_tokens, cache_write_1h_pico)
        + cost(output_tokens, output_pico)
        + cost(web_search_requests, web_search_pico)
    ) as list_usd
from work
join call_prices as price
    on (work.provider, work.day, work.model, work.service_tier, work.speed, work.inference_geo) is not distinct from
        (logged_provider, price.day, price.model, price.service_tier, price.speed, price.inference_geo)
    and (above_tokens = 0 or input_tokens + cache_read_tokens + cache_write_tokens > above_tokens)
    and (up_to_tokens is null or input_tokens + cache_read_tokens + cache_write_tokens <= up_to_tokens)
where kind = 'call' and input_tokens is not null;

insert into call_groups by name
select
    day, task_id, attempt, role, run_id, variant, release, source_file, log_source,
    provider, model, scope_id, api_key_id, source_scopes, source_keys, is_subscription,
    service_tier, speed, inference_geo, above_tokens,
    is_after_midnight(timestamp, service_tier) as may_bill_earlier,
    is_before_midnight(timestamp, service_tier) as may_bill_later,
    coalesce(timestamp >= covers_until, false) as is_past_watermark,
    count(*) as calls,
    min(timestamp) as first_at,
    max(timestamp) as last_at,
    min(input_tokens + cache_read_tokens + cache_write_tokens) as smallest_prompt_tokens,
    max(input_tokens + cache_read_tokens + cache_write_tokens) as largest_prompt_tokens,
    sum(columns([
        'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'cache_write_1h_tokens', 'output_tokens',
        'web_search_requests', 'tool_fees_usd'
    ]))
from calls
left join (select provider, day, covers_until from bills where covers_until is not null) using (provider, day)
where filed_day(day) in (from batch_days) and (day >= $first_day or $has_undated)
group by
    day, task_id, attempt, role, run_id, variant, release, source_file, log_source,
    provider, model, scope_id, api_key_id, source_scopes, source_keys, is_subscription,
    service_tier, speed, inference_geo, above_tokens, may_bill_earlier, may_bill_later, is_past_watermark,
    cache_write_1h_tokens is null, tool_fees_usd > 0;

create or replace temp table other_work as
from work where input_tokens is null
union all  -- which, unlike `or`, lets Parquet statistics rule files out
from work where input_tokens is not null and tool is not null;

insert into activity by name
select
    day, timestamp, task_id, attempt, role, run_id, variant, release, source_file, source_line, request_id,
    other_work.model, scope_id, api_key_id, source_scopes, source_keys, is_subscription,
    billing_provider as provider,
    kind = 'call' as is_model_call,
    if(is_model_call, tool_fees_usd, null) as tool_fees_usd
from other_work
join (select distinct logged_provider, day as route_day, model, billing_provider from call_prices) as route
    on (other_work.provider, day, other_work.model) is not distinct from (logged_provider, route_day, route.model)
where kind in ('call', 'activity') and input_tokens is null;

-- A fee on a model call goes to reconciliation instead: it may be the provider's own tool.
insert into tool_calls by name
select
    day, task_id, attempt, role, run_id, variant, release, source_file, tool,
    count(*) as calls,
    sum(case
        when tool_fees_usd is null then coalesce(price_usd, 0)
        when kind <> 'call' then tool_fees_usd
        else 0
    end) as tool_fees_usd,
    min(timestamp) as first_at,
    max(timestamp) as last_at
from other_work
left join tool_prices using (tool)
where kind = 'tool' or tool is not null or tool_fees_usd > 0
group by all;
