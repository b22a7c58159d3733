-- A row per untagged charge of the target days, with the picodollars that no method placed.
select charge.*, pico - covered_pico - coalesce(timed_pico, 0) as pico_left
from matched_charges as charge
left join (select charge_id, sum(pico) as timed_pico from timestamp_allocations group by all) using (charge_id)
where tagged_task is null and day in (from target_days)
