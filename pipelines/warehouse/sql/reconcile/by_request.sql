-- A line for one request goes to the call that logged its id. Both then leave the ladder.
create temp table billed_requests as
select request_id, min(provider) as seller, min(day) as bill_day, bool_or(is_tool(component)) as has_tool_line
from ledger
where request_id is not null and (day in (from context_days) or filed_day(null) in (from context_days))
group by request_id;

create temp table requested_calls as
select
    call.*,
    has_tool_line,
    -- A reseller may bill only its fee, for a call on the user's own key that the call's provider bills too.
    provider is null or provider = seller or provider not in (select provider from bills) as is_paid
from (from calls union all by name from activity) as call
join billed_requests using (request_id)
where day is null or abs(day - bill_day) <= 1;

insert into allocations by name
select
    part.provider, part.day, line_id, part.api_key_id, part.model, component,
    coalesce(call.task_id, tagged_task) as task_id,
    if(call.task_id is null, null, attempt) as attempt,
    case when call.task_id is not null then 'request' when tagged_task is not null then 'tag' else 'none' end as method,
    if(coalesce(call.task_id, tagged_task) is null, 'untagged_calls', null) as cause,
    to_usd(pico) as allocated_usd
from parts as part
join (
    -- A call and a line with no usage can share an id.
    from requested_calls qualify row_number() over (partition by request_id order by task_id, attempt) = 1
) as call using (request_id)
where part.day in (from target_days);

delete from parts where request_id in (select request_id from requested_calls);

-- `call_groups`, with a row that cancels each of those calls. A fee stays, unless the request was billed for a tool.
-- A call with no counts is here only for its fee.
create temp view open_groups as
select *, 1 as sign, 1 as fee_sign from call_groups where filed_day(day) in (from context_days)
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
left join bills using (provider, day)
where is_paid and input_tokens is not null and filed_day(day) in (from context_days)
union all by name
select
    step.*, service_tier, speed, inference_geo, above_tokens,
    is_after_midnight(timestamp, null) as may_bill_earlier,
    is_before_midnight(timestamp, null) as may_bill_later,
    coalesce(timestamp >= covers_until, false) as is_past_watermark,
    1 as fee_sign
from activity as step
anti join (from requested_calls where is_paid and has_tool_line) using (request_id)
left join bills using (provider, day)
join (
    -- Any of the model's prices will do: tools cost the same on every tier.
    select distinct on (provider, day, model) * from rates order by above_tokens, service_tier, speed, inference_geo
) as price on (price.provider, price.day, price.model) is not distinct from (step.provider, step.day, step.model)
where tool_fees_usd > 0 and filed_day(step.day) in (from context_days);
