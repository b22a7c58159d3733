-- A row per day, source, model and kind of token that the twins have.
-- Empty without rows in: twins
with counts as (
    select
        provider, day, log_source, model,
        sum(input_tokens + cache_write_tokens) as fresh, sum(cache_read_tokens) as cached, sum(output_tokens) as output
    from calls as call
    where day >= (select min(day) from unmet_days) and call_id(call) in (select call_id from twins)
    group by all
)

select provider, day, log_source, model_key, kind, steady_sum(usd) from as_tallies('counts') group by all order by all
