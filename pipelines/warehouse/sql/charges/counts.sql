-- A row per thing that a provider counted on a day, with its units and list price.
-- Empty without rows in: provider_usage
with daily as (
    select * exclude (starts_at, ends_at, quantity, requests), sum(quantity)::double as units
    from provider_usage
    where day in (from context_days)
    group by all
)

select *, row_number() over () as count_id from with_rates('daily')
