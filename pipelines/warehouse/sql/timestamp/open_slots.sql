-- A row per channel and slot, with what is left once the calls with token counts have taken theirs.
with paid_by_tag as (
    select provider, tagged_task as task_id from claims where day = $day
    except
    select provider, tagged_task from claims join claim_amounts using (claim_id, day) where not for_tag and day = $day
),

claiming as (
    select open_calls.*
    from open_calls
    anti join paid_by_tag using (provider, task_id)
    join bill_days using (provider, day)
    where day = $day and not is_subscription and not coalesce(timestamp >= covers_until, false)
        and not coalesce(list_contains(uncharged_tiers, service_tier), false)
),

logged as (
    select
        meter_id,
        least(greatest(floor((seconds_into($day, timestamp) + shift) / width), 0), 86400 / width - 1)::int as slot,
        sum(case base_of(meter.component)
            when 'input' then input_tokens
            when 'cache_read' then cache_read_tokens
            when 'cache_write' then cache_write_tokens - coalesce(cache_write_1h_tokens, 0)
            when 'cache_write_1h' then coalesce(cache_write_1h_tokens, cache_write_tokens)
            when 'output' then output_tokens
            when 'tokens' then input_tokens + cache_read_tokens + cache_write_tokens + output_tokens
            else web_search_requests
        end) as units
    from claiming as call
    join model_keys as price using (provider, day, model)
    join meters as meter on meter.provider = call.provider and agree(meter.model_key, price.model_key)
    join (select channel_id, width from metered_channels) using (channel_id)
    cross join clock
    where day = $day and meter.left_usd < meter.billed_usd
        and could_be(usable(call.api_key_id, source_keys), true, meter.api_key_id, api_key_name, declared := source_keys)
        and could_be(usable(call.scope_id, source_scopes), true, meter.scope_id, scope_name, declared := source_scopes)
    group by all
    having units > 0
),

signed as (
    select meter_id, channel_id, slot, usd from billed_slots
    union all
    select meter_id, channel_id, slot, (left_usd - billed_usd) * (units / sum(units) over (partition by meter_id))
    from logged
    join meters using (meter_id)
)

select channel_id, slot, steady_sum(usd) as usd
from signed
group by channel_id, slot
having steady_sum(usd) > 1e-11
