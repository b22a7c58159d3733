-- The rows of `call_groups`, and one that cancels each requested call. A fee stays, unless the request was billed for a
-- tool. A call with no counts is here only for its fee.
select *, 1 as sign, 1 as fee_sign from call_groups where is_among(day, 'context_days')
union all by name
select
    call.*,
    is_after_midnight(timestamp, service_tier) as may_bill_earlier,
    is_before_midnight(timestamp, service_tier) as may_bill_later,
    coalesce(timestamp >= covers_until, false) as is_past_watermark,
    1 as calls,
    -1 as sign,
    -has_tool_line::int as fee_sign
from requested_calls as call
left join bill_days using (provider, day)
where is_paid and input_tokens is not null and is_among(day, 'context_days')
union all by name
select
    step.*, service_tier, speed, inference_geo, above_tokens,
    is_after_midnight(timestamp, null) as may_bill_earlier,
    is_before_midnight(timestamp, null) as may_bill_later,
    coalesce(timestamp >= covers_until, false) as is_past_watermark,
    1 as fee_sign
from activity as step
anti join (from requested_calls where is_paid and has_tool_line) using (request_id)
left join bill_days using (provider, day)
join (
    -- Any of the model's prices will do: tools cost the same on every tier.
    select distinct on (provider, day, model) * from prices order by above_tokens, service_tier, speed, inference_geo
) as price on (price.provider, price.day, price.model) is not distinct from (step.provider, step.day, step.model)
where tool_fees_usd > 0 and is_among(step.day, 'context_days')
