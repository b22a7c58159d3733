-- A row per day, source, model and kind of token that was logged, with how much of it was within minutes of midnight.
with counts as (
    select
        provider, day, log_source, model,
        (may_bill_earlier or may_bill_later) and service_tier is distinct from 'batch' as is_near_midnight,
        sum(input_tokens + cache_write_tokens) as fresh, sum(cache_read_tokens) as cached, sum(output_tokens) as output
    from call_groups
    where day >= $since and not is_subscription and not is_past_watermark
    group by all
)

select provider, day, log_source, model_key, kind, steady_sum(usd), steady_sum(if(is_near_midnight, usd, 0))
from as_tallies('counts')
group by all
order by all
