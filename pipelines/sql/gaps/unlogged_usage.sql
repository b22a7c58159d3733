-- The provider counted more than the logs hold.
with short as (
    select
        provider,
        day,
        model_key,
        min(model) as model,
        to_usd(sum(pico_left)) as unattributed_usd,
        list_sort(list(distinct payer) filter (payer is not null)) as payers,
        steady_sum(if(is_token(component) or component = 'tokens', units, null) * (pico_left / pico)) as tokens,
        steady_sum(if(is_tool(component), units, null) * (pico_left / pico)) as tool_calls,
        bool_or(units is null and not has_list_amount) as is_inferred,
        count(distinct api_key_id) filter (by_size > 0) > 1 as is_key_unsure
    from leftovers
    where cause = 'unlogged_usage'
    group by provider, day, model_key
),

models as (select distinct provider, day, model, model_key from prices semi join short using (provider, day, model_key)),

hours as (
    select provider, day, model_key, hour(moment) as hour, sum(tokens) as missing
    from (
        select provider, day, model, starts_at as moment, quantity::bigint as tokens
        from provider_usage
        where is_token(component) and ends_at <= starts_at + interval 1 hour
        union all
        select provider, day, model, timestamp, -(input_tokens + cache_read_tokens + cache_write_tokens + output_tokens)
        from calls
    )
    join models using (provider, day, model)
    group by all
),

spans as (
    select
        provider,
        day,
        model_key,
        format(
            ', between {:02d}:00 and {:02d}:00 UTC and most in the hour from {:02d}:00',
            min(hour), max(hour) + 1, arg_max(hour, (missing, hour))
        ) as hours
    from hours
    join short using (provider, day, model_key)
    where missing > 0.01 * tokens
    group by provider, day, model_key
)

select
    provider,
    day,
    'unlogged_usage' as cause,
    model,
    unattributed_usd,
    concat(
        'No log holds ',
        coalesce(nullif(concat_ws(' and ', counted(tokens) || ' tokens', counted(tool_calls) || ' tool calls'), ''), dollars(unattributed_usd)),
        ' of ' || model,
        if(is_key_unsure, ' on one or more of ', ' on ') || nullif(some_of(payers), ''),
        hours,
        '.',
        if(is_inferred, ' The bill has no units, so they are inferred from list prices and the configured discount.', '')
    ) as evidence,
    'Find what else uses that key, and add its logs to [[logs]] or name its task in [[tags]].' as action
from short
left join spans using (provider, day, model_key);
