-- A row per list price that the changed days' bills or calls need.
select * exclude (logged_provider) from new_prices
union
select * exclude (logged_provider) from logged_prices
