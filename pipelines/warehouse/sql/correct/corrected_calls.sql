-- A row per call of a day that has corrections, as it was logged, with what they change.
with own as (from corrections where day in (from context_days)),

judged as (
    select
        call,
        list(reason) as reasons,
        coalesce(sum(shift_hours), 0)::int as shift_hours
    from (
        select *, row_number() over () as number
        from unnamed_calls
        where exists (from own) and day >= (select min(day) from own) and not is_subscription
            and (provider, day) in (select (provider, day) from own)
    ) as call
    left join own
        on (own.provider, own.day) = (call.provider, call.day)
        and agree(own.log_source, call.log_source)
        and (payer is null or payer = payer_of(call))
        and minute_of(timestamp) between since_minute and until_minute - 1
        and (reason <> 'late_batch' or service_tier = 'batch')
    group by call
),

mended as (
    select
        call,
        reasons,
        shift_hours,
        [reason for reason in ['subscription', 'another_account', 'partial_bill'] if reason in reasons][1] as off_bill,
        'copies' in reasons and call_id(call) in (select call_id from copies) as is_copy,
        if(list_has_any(reasons, ['doubled_reads', 'doubled_cache']) and call.input_tokens >= call.cache_read_tokens, call.cache_read_tokens, 0)
            + if('doubled_cache' in reasons and call.input_tokens >= call.cache_read_tokens + call.cache_write_tokens, call.cache_write_tokens, 0)
            as doubled_tokens
    from judged
)

select
    unnest(call),
    mended.* exclude (call),
    call.timestamp + to_hours(shift_hours) as billed_at,
    price.above_tokens as billed_above_tokens,
    doubled_tokens * input_usd as doubled_usd
from mended
join prices as price
    on is_price_of(price, call)
    and (price.above_tokens = 0 or prompt_tokens(call) - doubled_tokens > price.above_tokens)
    and (up_to_tokens is null or prompt_tokens(call) - doubled_tokens <= up_to_tokens)
