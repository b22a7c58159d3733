-- List prices, a row for each component. A logged tool fee is counted in picodollars.
create temp table rates as
select * from (
    select *, 0.000000000001::decimal(38, 12) as tool_fees_usd
    from prices
    where filed_day(day) in (from context_days)
)
unpivot include nulls (rate for component in (
    input_usd as input, cache_read_usd as cache_read, cache_write_usd as cache_write,
    cache_write_1h_usd as cache_write_1h, output_usd as output, web_search_usd as web_search,
    tool_fees_usd as tool_fees
));

-- A bill line or a usage row, with its model's key and its list price.
create temp macro with_rates(metered) as table
select
    item.*,
    price.model_key,
    price.top_markup,
    -- A search line may name no model, and a provider charges the same for a search with any.
    coalesce(rate.rate, if(item.component = 'web_search', searches.rate, null))::double as rate
from query_table(metered) as item
join prices as price
    on (item.provider, item.day) = (price.provider, price.day)
    and (item.model, item.service_tier, item.speed, item.inference_geo) is not distinct from
        (price.model, price.service_tier, price.speed, price.inference_geo)
    and if(item.context_window = 'long', price.up_to_tokens is null, price.above_tokens = 0)
left join rates as rate
    on (rate.provider, rate.day, rate.component, rate.above_tokens) = (item.provider, item.day, item.component, price.above_tokens)
    and (item.model, item.service_tier, item.speed, item.inference_geo) is not distinct from
        (rate.model, rate.service_tier, rate.speed, rate.inference_geo)
left join (
    select provider, day, max(rate) as rate from rates where component = 'web_search' group by all
) as searches on (searches.provider, searches.day) = (item.provider, item.day);
