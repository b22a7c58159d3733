-- A row per step with no token counts.
-- Empty without rows in: other_lines
select
    line.* replace (billing_provider as provider),
    kind = 'call' as is_model_call
from other_lines as line
join call_prices as price on is_price_of(price, line) and holds_at(price, timestamp) and above_tokens = 0
where kind in ('call', 'activity') and input_tokens is null
