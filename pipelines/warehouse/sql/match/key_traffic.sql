-- A row per key, model, component and hour of those days: the list value that the key has `billed`, beyond the calls that
-- name it, and what is `logged` with no key. The hour is null where the provider gives none, or the logs' are not its own.
with billed as (
    select
        provider, day, model_key, component, coalesce(service_tier = 'batch', false) as is_batch, api_key_id,
        bool_or(tagged_task is not null) as is_tagged, steady_sum(list_value) as value
    from open_charges
    semi join spilt_days using (provider, day)
    where bill_tag = '' and api_key_id is not null and list_value > 0 and model_key is not null
    group by all
),

logged as (
    select provider, day, model_key, component, coalesce(service_tier = 'batch', false) as is_batch, api_key_id, steady_sum(list_value) as value
    from claims
    semi join spilt_days using (provider, day)
    where is_stray(claims) or off_bill is null and api_key_id is not null
    group by all
),

sides as (select *, true as is_bill from billed union all by name select *, false as is_bill from logged),

-- A batch is counted hours from when it is logged.
hours as (
    select provider, day, model, component, api_key_id, true as is_bill, hour(starts_at) as hour, sum(quantity)::double as units
    from provider_usage
    semi join spilt_days using (provider, day)
    where ends_at <= starts_at + interval 1 hour and service_tier is distinct from 'batch'
    group by all
    union all
    select provider, day, model, component, api_key_id, false, hour, units::double
    from (
        select
            provider, day, model, api_key_id, hour(timestamp) as hour,
            sum(input_tokens) as input, sum(cache_read_tokens) as cache_read, sum(output_tokens) as output,
            sum(cache_write_tokens - coalesce(cache_write_1h_tokens, 0)) as cache_write, sum(cache_write_1h_tokens) as cache_write_1h,
            sum(web_search_requests) as web_search
        from open_calls
        semi join spilt_days using (provider, day)
        where day >= (select min(day) from spilt_days) and not is_subscription and service_tier is distinct from 'batch'
            and (api_key_id is not null or task_id is not null and scope_id is null and source_keys is null and source_scopes is null)
        group by all
    ) unpivot (units for component in (input, cache_read, cache_write, cache_write_1h, output, web_search))
),

by_hour as (
    select sides.* replace (value * units / sum(units) over (partition by provider, day, model_key, component, sides.api_key_id, is_bill) as value), hour
    from sides
    join (from hours join model_keys using (provider, day, model) where units > 0) as hourly using (provider, day, model_key, component, is_bill)
    where not is_batch and sides.api_key_id is not distinct from hourly.api_key_id
),

-- The logs keep the provider's hours if they and some sizeable key overlap about as much by the hour as by the day.
timely_days as (
    select provider, day
    from (select provider, day, model_key, hour, api_key_id, steady_sum(value) as counted from by_hour where is_bill group by all)
    left join (select provider, day, model_key, hour, steady_sum(value) as claimed from by_hour where not is_bill group by all)
        using (provider, day, model_key, hour)
    join (select provider, day, steady_sum(value) as all_claimed from by_hour where not is_bill group by all) using (provider, day)
    group by provider, day, api_key_id, all_claimed
    having steady_sum(least(counted, coalesce(claimed, 0))) > greatest(0.85 * least(steady_sum(counted), all_claimed), 0.2 * all_claimed)
),

buckets as (
    from by_hour semi join timely_days using (provider, day)
    union all by name
    from sides where is_batch or (provider, day) not in (from timely_days)
)

select
    provider, day, model_key, component, is_batch, hour, api_key_id,
    bool_or(is_tagged) as is_tagged,
    greatest(0, steady_sum(if(is_bill, value, -value))) as billed,
    steady_sum(steady_sum(if(api_key_id is null, value, 0))) over (partition by provider, day, model_key, component, is_batch, hour) as logged
from buckets
group by provider, day, model_key, component, is_batch, hour, api_key_id
qualify api_key_id is not null
