-- A row per set of terms, numbered, with its list prices.
select row_number() over (order by terms) as terms_id, terms, price
from (select terms, struct_update(terms, day := terms.price_day) as logged from (select distinct terms from attempt_usage))
join prices as price on is_price_of(price, logged) and price.above_tokens = terms.above_tokens
