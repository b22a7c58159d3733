-- A row per logged call or step whose id is on a bill line.
-- Empty without rows in: ledger where request_id is not null
with billed_requests as (
    select request_id, min(provider) as seller, min(day) as bill_day, bool_or(is_tool(component)) as has_tool_line
    from ledger
    where request_id is not null and (day in (from context_days) or filed_day(null) in (from context_days))
    group by request_id
)

select
    call.*,
    has_tool_line,
    -- A reseller may bill only its fee, for a call on the user's own key that the call's provider bills too.
    provider is null or provider = seller or provider not in (select provider from bill_days) as is_paid
from (from calls union all by name from activity) as call
join billed_requests using (request_id)
where day is null or abs(day - bill_day) <= 1
