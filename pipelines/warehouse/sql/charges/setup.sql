-- Bill lines or usage rows, each with its model's key and its list price.
create macro with_rates(metered) as table
select
    item.*,
    price.model_key,
    price.top_markup,
    -- A search line may name no model, and a provider charges the same for a search with any.
    coalesce(rate_of(price, component), if(component = 'web_search', search_usd, null))::double as rate
from query_table(metered) as item
join (select *, max(web_search_usd) over (partition by provider, day) as search_usd from prices) as price
    on is_price_of(price, item) and if(context_window = 'long', up_to_tokens is null, above_tokens = 0)
where item.day in (from context_days);
