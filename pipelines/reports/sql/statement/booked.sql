-- Makes the view `booked`: the entries of the closed statements in `saved`, with null for what one did not record.
create or replace temp view booked as
from saved
union all by name
select
    month, task_id, cause, model, role, variant, release, run_id, outcome, provider, workspace, api_key, labels,
    0::decimal(38, 12) as usd, true as is_exact, doubts
from (select *, '' as month, '' as cause, '' as outcome from spend)
where false;
