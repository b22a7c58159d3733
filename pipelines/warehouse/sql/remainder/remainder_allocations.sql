-- A row per charge with dollars left. One for nothing has a row too, so that every bill line has an allocation.
select charge_id, null::varchar as task_id, null::bigint as attempt, 'none' as method, cause, charge.pico_left as pico
from untagged_charges as charge
left join leftovers using (charge_id)
where charge.pico_left <> 0 or charge.pico = 0
