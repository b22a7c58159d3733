-- A row per charge that is still to be placed.
-- Empty without rows in: charges
with merged as (
    select merged_id as charge_id, sum(pico) as pico, steady_sum(columns(['units', 'priced_units', 'rounding', 'list_value']))
    from merged_requests
    group by merged_id
)

from charges anti join requested_calls using (request_id) anti join merged_requests using (charge_id)
union all by name
from (select * exclude (pico, units, priced_units, rounding, list_value) from charges) join merged using (charge_id)
