-- A row per model and day of which the provider counted more than the logs hold. A key that no call claims has its own.
-- Empty without rows in: leftovers
with keyed as (
    select *, if(is_claimed, null, api_key_id) as stray_key
    from leftovers
    join (
        select charge_id, bool_or(logged_share > 0) over (partition by provider, day, model_key, api_key_id) as is_claimed
        from untagged_charges
    ) using (charge_id)
    where cause = 'unlogged_usage'
),

short as (
    select
        row_number() over () as finding_id,
        provider, day, model_key, stray_key,
        min(model) as model,
        bool_or(is_claimed) as is_claimed,
        to_usd(sum(pico_left)) as unattributed_usd,
        list(distinct api_key_id) filter (api_key_id is not null) as key_ids,
        list_sort(list(distinct payer) filter (payer is not null)) as payers,
        steady_sum(if(is_token(component) or component = 'tokens', units, null) * (pico_left / pico)) as tokens,
        steady_sum(if(is_tool(component), units, null) * (pico_left / pico)) as tool_calls,
        bool_or(units is null and not has_list_amount) as is_inferred,
        count(implied_rate) > 0 as has_implied_rate
    from keyed
    group by provider, day, model_key, stray_key
),

models as (
    select distinct finding_id, provider, day, model_keys.model, key_ids, is_claimed
    from model_keys
    join short using (provider, day, model_key)
),

hours as (
    select finding_id, hour(moment) as hour, sum(tokens) as missing
    from (
        select finding_id, starts_at as moment, quantity::bigint as tokens
        from provider_usage
        join models using (provider, day, model)
        where is_token(component) and ends_at <= starts_at + interval 1 hour
            and coalesce(list_contains(key_ids, api_key_id), true)
        union all
        select finding_id, timestamp, -(input_tokens + cache_read_tokens + cache_write_tokens + output_tokens)
        from calls
        join (from models where is_claimed) using (provider, day, model)
    )
    group by all
),

periods as (
    select
        finding_id,
        format(
            ', between {:02d}:00 and {:02d}:00 UTC and most in the hour from {:02d}:00',
            min(hour), max(hour) + 1, arg_max(hour, (missing, hour))
        ) as hours
    from hours
    join short using (finding_id)
    where missing > 0.01 * tokens
    group by finding_id
)

select
    provider,
    day,
    'unlogged_usage' as cause,
    model,
    unattributed_usd,
    null as impact_usd,
    concat(
        'No log holds ',
        coalesce(nullif(concat_ws(' and ', counted(tokens) || ' tokens', counted(tool_calls) || ' tool calls'), ''), usd_text(unattributed_usd)),
        ' of ' || model,
        if(is_claimed and len(key_ids) > 1, ' on one or more of ', ' on ') || nullif(some_of(payers), ''),
        hours,
        '.',
        if(is_inferred, ' The bill has no units, so they are inferred from list prices and ', null)
            || if(has_implied_rate, 'a rate that is itself inferred from the logs.', 'the configured discount.')
    ) as evidence,
    'Find what else uses that key. If it is an agent, add its logs to [[logs]]. If it is no task''s, name its owner in [[owners]].'
        as action
from short
left join periods using (finding_id)
