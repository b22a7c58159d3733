-- A row per charge, with what its allocations say of it.
select
    charge_id, provider, day, line_id, api_key_id, model, component, owner_labels,
    coalesce(scope_name, scope_id) as workspace,
    coalesce(api_key_name, api_key_id) as api_key
from charges
