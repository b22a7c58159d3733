-- A tagged part goes to its task whole. The task's calls that day, or else its steps, say only which attempts it was for.
insert into allocations by name
with counted as (
    select provider, day, task_id, attempt, greatest(1, sum(claims.units * coalesce(to_pico(rate), 1))) as weight
    from claims
    join cohorts using (profile_id, component)
    where tagged_task is not null
    group by all
),

attempts as (
    from counted
    union all
    select tag.provider, tag.day, tag.task_id, attempt, count(*)
    from (select distinct provider, day, tagged_task as task_id from parts) as tag
    anti join counted using (provider, day, task_id)
    join activity as step on (step.day, step.task_id) = (tag.day, tag.task_id) and agree(step.provider, tag.provider)
    group by all
),

weighed as (
    select part.*, attempt, coalesce(weight, 1) as weight
    from parts as part
    left join attempts on (attempts.provider, attempts.day, task_id) = (part.provider, part.day, tagged_task)
    where tagged_task is not null and part.day in (from target_days)
)

select
    provider, day, line_id, api_key_id, model, component, attempt,
    tagged_task as task_id,
    'tag' as method,
    to_usd(share(pico, weight, sum(weight) over (part order by attempt), sum(weight) over part)) as allocated_usd
from weighed
window part as (partition by part_id);
