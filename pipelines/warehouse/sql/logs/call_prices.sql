-- A row per list price of the batch, in picodollars, under the provider's name as it was logged.
select
    * exclude (logged_provider) replace (logged_provider as provider),
    provider as billing_provider,
    to_pico(columns('(.*)_usd'))::bigint as '\1_pico'
from new_prices
