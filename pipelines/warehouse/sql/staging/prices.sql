insert into prices by name
select * exclude (logged_provider) from new_prices
except
select * from prices where filed_day(day) in (from changed_days);
