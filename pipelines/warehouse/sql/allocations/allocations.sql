-- A row per piece of a bill line.
select provider, day, line_id, api_key_id, model, component, task_id, attempt, method, cause, to_usd(placed.pico) as allocated_usd
from placed
join (from charges anti join merged_requests using (charge_id)) using (charge_id)
