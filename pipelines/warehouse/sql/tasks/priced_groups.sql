-- A row per group of calls that the batch's tasks can have, with its list prices per token.
select logged.*, input_usd, cache_read_usd, cache_write_usd, output_usd
from call_groups as logged
left join prices as price on is_price_of(price, logged) and price.above_tokens = logged.above_tokens
where in_batch_days(logged.day)
