-- A row per call that a correction changes, as it was logged, with the changes.
-- Empty without rows in: corrections; copies
with fixes as (
    from corrections where day in (from context_days)
    union by name
    select provider, day, 'copies' as reason, 0 as since_minute, 1440 as until_minute, 0 as shift_hours from copies where is_dropped
),

-- Filtering a list for each call is slow, so other sources' calls are left out first.
suspects as materialized (
    from unnamed_calls as call
    semi join fixes as fix on fix.provider is not distinct from call.provider and fix.day = call.day and is_from(fix, call)
    where call.day >= (select min(day) from fixes)
),

matched as materialized (
    select call, [
        fix for fix in own_days
        if is_from(fix, call)
            and minute_of(call.timestamp) between fix.since_minute and fix.until_minute - 1
            and (fix.reason <> 'late_batch' or call.service_tier = 'batch')
            and (fix.reason = 'copies' or not call.is_subscription)
    ] as own
    from suspects as call
    join (select provider, day, list(fix) as own_days from fixes as fix group by provider, day) as days
        on days.provider is not distinct from call.provider and days.day = call.day
),

judged as (
    select call, [fix.reason for fix in own] as reasons, list_sum([fix.shift_hours for fix in own])::int as shift_hours
    from matched
    where len(own) > 0
),

mended as (
    select
        call,
        reasons,
        shift_hours,
        [reason for reason in ['subscription', 'another_account', 'partial_bill'] if reason in reasons][1] as off_bill,
        'copies' in reasons and call_id(call) in (select call_id from copies where is_dropped) as is_copy,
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
where is_copy or off_bill is not null or shift_hours <> 0 or doubled_tokens > 0
