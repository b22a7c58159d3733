-- A row per bill line, key, attempt and method or cause. Pieces are added up before they take on their line's names.
with own as (
    select *, min(charge_id) over (partition by provider, day, line_id, api_key_id) as first_id
    from charges
    anti join merged_requests using (charge_id)
),

pieces as (
    select first_id as charge_id, task_id, attempt, method, cause, sum(placed.pico) as pico
    from placed
    join own using (charge_id)
    group by first_id, task_id, attempt, method, cause
)

select provider, day, line_id, api_key_id, model, component, task_id, attempt, method, cause, to_usd(pieces.pico) as allocated_usd
from pieces
join own using (charge_id)
