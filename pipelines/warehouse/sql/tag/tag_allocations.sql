-- A row per tagged charge and attempt. Its task gets all that other tasks' calls have not.
-- The task's calls that day, or else its steps, say only which attempts it was for.
-- Empty without rows in: open_charges where tagged_task is not null
with counted as (
    select provider, day, task_id, attempt, caller_id, greatest(1, sum(attempt_units.units * coalesce(to_pico(rate), 1))) as weight
    from attempt_units
    join claims using (terms_id, component)
    where tagged_task is not null
    group by all
),

attempts as (
    from counted
    union all
    select tag.provider, tag.day, tag.task_id, attempt, caller_of(step, step.model), count(*)
    from (select distinct provider, day, tagged_task as task_id from open_charges) as tag
    anti join counted using (provider, day, task_id)
    join activity as step on (step.day, step.task_id) = (tag.day, tag.task_id) and agree(step.provider, tag.provider)
    group by all
),

weighed as (
    select charge.* replace (pico - coalesce(others_pico, 0) as pico), attempt, caller_id, coalesce(weight, 1) as weight
    from open_charges as charge
    left join (select charge_id, sum(pico) as others_pico from claim_amounts where not for_tag group by all) using (charge_id)
    left join attempts on (attempts.provider, attempts.day, task_id) = (charge.provider, charge.day, tagged_task)
    where tagged_task is not null and charge.day in (from target_days)
)

select
    charge_id,
    tagged_task as task_id,
    attempt,
    caller_id,
    'tag' as method,
    null::varchar as cause,
    share(pico, weight, sum(weight) over (charge order by attempt, caller_id), sum(weight) over charge) as pico
from weighed
window charge as (partition by charge_id)
