-- A row per source, minute, model and kind of token that one day's calls have.
with counts as (
    select
        provider, day, log_source, model, minute_of(timestamp) as minute,
        sum(input_tokens + cache_write_tokens) as fresh, sum(cache_read_tokens) as cached, sum(output_tokens) as output
    from calls as call
    where provider = $provider and day = $day and not is_subscription and call_id(call) not in (from twins)
    group by all
)

select log_source, minute, model_key, kind, steady_sum(usd) from as_tallies('counts') group by all order by all
