-- A row per day, stream, hour, model and kind of token that some days' calls have. Input that is large enough to include the
-- cached tokens is cut into portions, so that those can be taken away.
with logged as not materialized (
    select call.*
    from calls as call
    left join bill_days using (provider, day)
    where provider = $provider and day between $first_day and $last_day and is_billable(call, covers_until)
        and (not exists (from twins) or call_id(call) not in (from twins))
),

suspects as not materialized (from logged where len($suspect_days::date[]) > 0 and list_contains($suspect_days::date[], day)),

grouped as (
    select
        provider, day, log_source, payer_of(call) as payer, coalesce(service_tier = 'batch', false) as is_batch,
        call_id(call) in (select call_id from copies_among('suspects')) as is_copy,
        hour(timestamp) as hour, model,
        sum(input_tokens + cache_write_tokens) as fresh, sum(cache_read_tokens) as cached, sum(output_tokens) as output,
        sum(if(input_tokens >= cache_read_tokens and not is_copy, cache_read_tokens, 0)) as reads_inside,
        sum(if(input_tokens >= cache_read_tokens + cache_write_tokens and not is_copy, cache_write_tokens, 0)) as writes_inside
    from logged as call
    group by provider, day, log_source, payer, is_batch, is_copy, hour, model
),

counts as (
    select
        provider, day, log_source, is_batch, hour, model,
        if(count(distinct payer) over (partition by day) <= 50, payer, null) as payer,
        unnest([if(is_copy, 'copy', 'call'), 'reads_inside', 'writes_inside']) as portion,
        unnest([fresh - reads_inside - writes_inside, reads_inside, writes_inside]) as fresh,
        unnest([cached, 0, 0]) as cached,
        unnest([output, 0, 0]) as output
    from grouped
)

select day, log_source, payer, is_batch, portion, hour, model_key, kind, steady_sum(usd) from as_tallies('counts') group by all order by all
