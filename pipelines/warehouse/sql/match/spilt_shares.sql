-- A row per charge on a tagged key, with how full the calls with no key may leave it. In each hour they can be on it for
-- what the untagged keys that they use have no room for. They go there first if they are shown to use it too, and no
-- further if that `is_hourly`.
with rooms as (
    select
        *,
        steady_sum(if(is_used and not is_tagged, billed, 0)) over bucket as own_room,
        steady_sum(if(is_tagged, billed, 0)) over bucket as tagged_room,
        bool_or(is_used and not is_tagged) over (partition by provider, day) as has_own_key
    from (
        -- A key that was in use yesterday is likelier than another today.
        select *, (provider, day, api_key_id) in (select provider, unnest([day, day + 1]), api_key_id from used_keys) as is_used from key_traffic
    )
    window bucket as (partition by provider, day, model_key, component, is_batch, hour)
),

-- The hours in which the tagged keys were idle show how much of their own keys' traffic the logs lack.
lacking as (
    select provider, day, steady_sum(billed * least(1, logged / own_room)) / steady_sum(billed) as logged_share
    from rooms
    where is_used and not is_tagged and billed > 0 and tagged_room = 0 and hour is not null
    group by all
    having logged_share < 0.98 and count(distinct hour) >= 3
),

spilt as (select *, logged - own_room * coalesce(logged_share, 1) as excess from rooms left join lacking using (provider, day)),

amounts as (
    select
        provider, day, model_key, component, is_batch, api_key_id,
        steady_sum(billed * clamp(excess / nullif(tagged_room, 0), 0, 1)) as spilt_value,
        bool_and(hour is not null) as is_hourly,
        bool_and(is_used and (hour is not null or has_own_key)) as is_first
    from spilt
    where is_tagged
    group by all
)

select
    charge_id, is_hourly, is_first,
    least(1, coalesce(filled, 0) + coalesce(spilt_value, 0) / steady_sum(list_value) over alike) as capacity
from (select *, coalesce(service_tier = 'batch', false) as is_batch from open_charges where tagged_task is not null and bill_tag = '' and list_value > 0)
join amounts using (provider, day, model_key, component, is_batch, api_key_id)
left join (select charge_id, steady_sum(taken * size) as filled from takes join candidates using (claim_id, charge_id) group by all) using (charge_id)
where is_hourly or is_first
window alike as (partition by provider, day, model_key, component, is_batch, api_key_id)
