-- A row per charge that is still to be placed.
-- Empty without rows in: charges
with merged as (
    select
        merged_id as charge_id, key[1] as api_key_id, key[2] as api_key_name,
        sum(pico) as pico, steady_sum(columns(['units', 'priced_units', 'rounding', 'list_value']))
    from merged_charges
    group by merged_id, key
)

from charges anti join requested_calls using (request_id) anti join merged_charges using (charge_id)
union all by name
from (select * exclude (api_key_id, api_key_name, pico, units, priced_units, rounding, list_value) from charges)
join merged using (charge_id)
