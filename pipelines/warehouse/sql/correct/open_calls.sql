-- A row per call that is still to be found on a bill, as it was billed.
from unnamed_calls as call
where not exists (from corrected_calls) or call_id(call) not in (select call_id(corrected_calls) from corrected_calls)
union all by name
select * replace (billed_at as timestamp, billed_at::date as day, input_tokens - doubled_tokens as input_tokens)
from corrected_calls
where off_bill is null and not is_copy
