-- A row per untagged charge of the day. Its meter is one key's spend on one model and component. Its channel is the
-- meters that grow alike with an attempt's steps.
select
    *,
    dense_rank() over (order by provider, api_key_id, scope_id, model_key, kind) as channel_id,
    dense_rank() over (order by provider, api_key_id, scope_id, model_key, component) as meter_id,
    -- Rounding and midnight spill a few calls onto other people's keys.
    50 * sum(covered_pico) over (partition by provider, api_key_id, scope_id) > sum(covered_pico) over (partition by provider) as is_logged_key
from (
    select
        *,
        pico - covered_pico as pico_left,
        kind_of(component, bool_or(component = 'cache_read') over (partition by provider, api_key_id, scope_id, model_key)) as kind
    from matched_charges
    where day = $day and tagged_task is null and owner_labels is null and pico > 0 and (is_token(component) or component = 'tokens' or is_counted)
)
