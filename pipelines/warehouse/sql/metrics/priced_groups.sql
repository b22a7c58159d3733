-- The groups of calls that the batch's tasks can have, each with its list prices per token.
create temp view priced_groups as
select logged.*, input_usd, cache_read_usd, cache_write_usd, output_usd
from call_groups as logged
left join prices as price
    on (price.provider, price.day, price.model, price.service_tier, price.speed, price.inference_geo, price.above_tokens)
    is not distinct from (
        logged.provider, logged.day, logged.model, logged.service_tier, logged.speed, logged.inference_geo,
        logged.above_tokens
    )
where in_batch_days(logged.day);
