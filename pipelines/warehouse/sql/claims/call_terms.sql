-- A row per set of terms, numbered, with its list prices.
select row_number() over (order by terms) as terms_id, terms, price
from (select distinct terms from attempt_usage)
join prices as price on is_price_of(price, terms) and price.above_tokens = terms.above_tokens
