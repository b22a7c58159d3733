-- A row per day and key that calls with no key are shown to have used: the bill has no room for them without it, or they
-- equal all of a model's keys but one other. Some of any key's traffic can fall in with them by chance.
with rooms as (
    select *, steady_sum(billed) over (partition by provider, day, model_key, component, is_batch, hour) as all_billed from key_traffic
),

needed as (
    select provider, day, api_key_id
    from rooms
    group by provider, day, api_key_id, is_tagged
    having steady_sum(if(logged <= 1.02 * all_billed, clamp(logged - (all_billed - billed), 0, billed), 0))
        > if(is_tagged, 0.05, 0.2) * steady_sum(billed)
),

-- The miss of each model's logs if one key is left out, as a change to their miss with none left out.
misses as (
    select
        provider, day, model_key, api_key_id,
        steady_sum(abs(all_billed - billed - logged) - abs(all_billed - logged)) + any_value(whole_miss) as miss,
        any_value(all_logged) as all_logged
    from rooms
    join (
        select provider, day, model_key, steady_sum(abs(all_billed - logged)) as whole_miss, steady_sum(logged) as all_logged
        from (select distinct provider, day, model_key, component, is_batch, hour, all_billed, logged from rooms)
        group by all
    ) using (provider, day, model_key)
    group by provider, day, model_key, api_key_id
)

from needed
union
select provider, day, api_key_id
from misses
join (select provider, day, max(rounding) as rounding from open_charges group by all) using (provider, day)
where all_logged > 200 * rounding  -- a few cents' worth of calls round to any key's lines
window model as (partition by provider, day, model_key)
qualify min(miss) over model < 0.02 * all_logged and miss > min(miss) over model + 0.02 * all_logged
