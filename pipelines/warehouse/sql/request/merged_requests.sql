-- A row per charge for a request that no call named, where nothing else tells it from others. A bill can have very many,
-- so the later stages see them as one charge, `merged_id`.
-- Empty without rows in: charges where request_id is not null
select *, min(charge_id) over alike as merged_id
from (
    from charges
    where request_id is not null and request_id not in (select request_id from requested_calls)
    qualify count(*) over (partition by provider, day, line_id) = 1 and pico > 0
)
window alike as (
    partition by
        provider, day, last_day, model, component, service_tier, speed, inference_geo, context_window,
        scope_id, scope_name, api_key_id, api_key_name, tagged_task, bill_tag,
        units is null, has_list_amount, is_counted, hides_writes
)
qualify count(*) over alike > 1
