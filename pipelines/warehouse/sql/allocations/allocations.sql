-- A row per bill line, key, attempt, kind of call and method or cause. Pieces are added up before they take on their
-- line's names.
-- Empty without rows in: charges
with own as (
    select *, min(charge_id) over (partition by provider, day, line_id, workspace, api_key_id) as first_id
    from named_charges
    anti join merged_charges using (charge_id)
),

pieces as (
    select first_id as charge_id, task_id, attempt, caller_id, method, owned(cause, owner_labels) as cause, sum(placed.pico) as pico
    from placed
    join own using (charge_id)
    group by all
)

select
    own.* replace (if(cause = 'owned', owner_labels, null) as owner_labels),
    task_id, attempt, caller_id, method, cause, to_usd(pieces.pico) as allocated_usd
from pieces
join own using (charge_id)
