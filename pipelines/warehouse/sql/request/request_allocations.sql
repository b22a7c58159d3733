-- A row per charge for one request, which goes to the call that logged its id.
-- Empty without rows in: requested_calls
select
    charge_id,
    coalesce(call.task_id, tagged_task) as task_id,
    if(call.task_id is null, null, attempt) as attempt,
    if(call.task_id is null and tagged_task is not null, null, caller_of(call, call.model)) as caller_id,
    case when call.task_id is not null then 'request' when tagged_task is not null then 'tag' else 'none' end as method,
    if(coalesce(call.task_id, tagged_task) is null, 'untagged_calls', null) as cause,
    pico
from charges as charge
join (
    -- A call and a line with no usage can share an id.
    from requested_calls qualify row_number() over (partition by request_id order by task_id, attempt) = 1
) as call using (request_id)
where charge.day in (from target_days)
