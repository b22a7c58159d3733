-- A row per channel, with the `width` in seconds of the slots that its readings allow.
select
    channel_id, provider, api_key_id, scope_id, model_key, kind,
    max(api_key_name) as api_key_name,
    max(scope_name) as scope_name,
    bool_or(is_logged_key) as is_logged_key,
    sum(pico_left) / 1e12 as left_usd,
    case when any_value(length) <= 60 then 60 when any_value(length) <= 3600 then 3600 else 86400 end as width
from day_charges
join (select channel_id, max(length) as length from readings group by all) using (channel_id)
group by channel_id, provider, api_key_id, scope_id, model_key, kind
