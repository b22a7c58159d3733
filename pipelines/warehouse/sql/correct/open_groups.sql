-- The rows of `unnamed_groups`, and for each corrected call one that cancels it and one that is as it was billed.
with versions as (
    select *, -1 as sign, day as price_day from corrected_calls
    union all
    select
        * replace (billed_at as timestamp, billed_at::date as day, input_tokens - doubled_tokens as input_tokens, billed_above_tokens as above_tokens),
        1, corrected_calls.day
    from corrected_calls
    where not is_copy
)

select *, day as price_day from unnamed_groups
union all by name
select
    call.* replace (if(sign = 1, off_bill, null) as off_bill),
    is_after_midnight(timestamp, service_tier) as may_bill_earlier,
    is_before_midnight(timestamp, service_tier) as may_bill_later,
    coalesce(timestamp >= covers_until, false) as is_past_watermark,
    1 as calls,
    sign as fee_sign
from versions as call
left join bill_days using (provider, day)
