-- A row per meter with dollars left.
select
    meter_id, channel_id, provider, api_key_id, scope_id, model_key, component,
    max(api_key_name) as api_key_name,
    max(scope_name) as scope_name,
    sum(pico) / 1e12 as billed_usd,
    sum(pico_left) / 1e12 as left_usd
from day_charges
group by all
having left_usd > 0
