-- A row per list price of the batch, in picodollars, under the provider's name and the tier as they were logged.
select
    new_prices.* exclude (logged_provider, logged_tier) replace (logged_provider as provider, logged_tier as service_tier),
    new_prices.provider as billing_provider,
    service_tier as billing_tier,
    covers_until,
    to_pico(columns('^(input|cache_.*|output|web_search)_usd$'))::bigint as '\1_pico'
from new_prices
left join bill_days using (provider, day)
