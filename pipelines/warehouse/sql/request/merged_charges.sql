-- A row per charge that nothing in the logs tells from others, where those can be very many. The later stages see them
-- as one charge, `merged_id`. They are the requests that no call named, and in a crowd the keys that none did.
-- Empty without rows in: charges where request_id is not null; charges group by day having is_crowd(count(*))
with logged_keys as (
    select distinct provider, day + shift as day, unnest(usable(api_key_id, source_keys)) as key
    from (select distinct provider, day, api_key_id, source_keys from call_groups where is_among(day, 'context_days')),
        (values (-1), (0), (1)) as shifts(shift)
),

billed_keys as (select provider, day, charge_id, unnest([api_key_id, api_key_name]) as key from charges),

on_other_keys as (
    from charges
    anti join (from billed_keys semi join logged_keys using (provider, day, key)) using (charge_id)
    where request_id is null and api_key_id is not null and tagged_task is null and owner_labels is null
),

-- Each tagged task, and each logged key that the bill does not know, could take a sliver of every other key.
-- Steps are placed key by key, so their days are left as they are.
crowds as (
    select provider, day
    from (
        select provider, day, tagged_task as claimant from charges
        union all
        from logged_keys anti join billed_keys using (provider, day, key)
    )
    where day not in (select day + shift from activity, (values (-1), (0), (1)) as shifts(shift) where day is not null)
    group by provider, day
    having is_crowd(count(distinct claimant))
    intersect
    select provider, day from on_other_keys group by provider, day having is_crowd(count(distinct api_key_id))
),

unnamed as (
    select *, [api_key_id, api_key_name] as key, null as rate_band
    from charges
    where request_id is not null and request_id not in (select request_id from requested_calls)
    qualify count(*) over (partition by provider, day, line_id) = 1
    union all
    select
        *,
        [many_keys(), if(api_key_id = api_key_name, many_keys(), null)],
        -- Keys whose rates are over 1% apart stay apart, or their mean would pass for what any call paid.
        if(units > 0 and pico > 500 * rounding * 1e12, round(100 * ln(pico / units)), null)
    from on_other_keys
    semi join crowds using (provider, day)
)

select *, min(charge_id) over alike as merged_id
from unnamed
where pico > 0
window alike as (
    partition by
        provider, day, last_day, model, component, service_tier, speed, inference_geo, context_window,
        scope_id, scope_name, key, rate_band, tagged_task, bill_tag, units is null, has_list_amount, is_counted, hides_writes
)
qualify count(*) over alike > 1
