-- A row per list price that the changed days' bills or calls need.
select distinct * exclude (logged_provider, logged_tier, since_minute, until_minute) from (from new_prices union all from logged_prices)
