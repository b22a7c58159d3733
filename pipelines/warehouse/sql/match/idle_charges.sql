-- A row per charge on a key that the provider shows as idle whenever the logged calls were made. It is the last place
-- to look for them.
-- Empty without rows in: provider_usage
with logged as (
    select distinct
        provider, day, model_key,
        date_trunc('hour', first_at - interval 10 minutes) as first_hour,
        date_trunc('hour', last_at + interval 70 minutes) as end_hour
    from call_groups
    join model_keys using (provider, day, model)
    where day in (from context_days) and api_key_id is null
),

idle_keys as (
    select provider, day, model_key, api_key_id
    from (
        select distinct provider, day, model, api_key_id, date_trunc('hour', starts_at) as starts_at, ends_at
        from provider_usage
        where day in (from context_days)
    )
    join model_keys using (provider, day, model)
    join logged using (provider, day, model_key)
    group by all
    having not bool_or(starts_at < end_hour and ends_at > first_hour)
)

select charge_id from open_charges semi join idle_keys using (provider, day, model_key, api_key_id)
