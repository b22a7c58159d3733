-- A row per meter and span of time in which the provider counted units, by the minute where it can.
with counted as (
    select *, true as is_minutes from stored_minutes where day = $day
    union all by name
    select *, false as is_minutes from provider_usage where day = $day
),

matched as (
    select meter_id, channel_id, starts_at, ends_at, quantity, is_minutes
    from counted
    join bill_days using (provider, day)
    left join model_keys as price using (provider, day, model)
    join meters as meter
        on meter.provider = counted.provider
        and meter.component in (counted.component, if(is_token(counted.component), 'tokens', null))
        and agree(meter.model_key, price.model_key)
        and agree(meter.api_key_id, counted.api_key_id)
        and agree(meter.scope_id, counted.scope_id)
    where quantity > 0 and not coalesce(list_contains(uncharged_tiers, service_tier), false)
    qualify is_minutes = bool_or(is_minutes) over (partition by channel_id)
)

select meter_id, channel_id, seconds_into($day, starts_at) as second, epoch(ends_at - starts_at) as length, quantity
from matched
union all
select meter_id, channel_id, 0, 86400, 1 from meters anti join matched using (meter_id)
