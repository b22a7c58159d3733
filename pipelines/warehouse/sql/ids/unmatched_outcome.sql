-- A row per task that an outcome misses only by spelling. They are not joined, because ids can differ so on purpose.
with strays as (
    select bare(coalesce(plain, task_id)) as bare_id, task_id as stray_id, source_file, source_line
    from stray_outcomes
    left join plain_ids using (task_id)
)

select
    'unmatched_outcome' as kind, task_id, role, last_at::date as since_day, last_at::date as day, total_usd as impact_usd,
    format(
        'The outcome at {}, line {}, is for "{}", which did no work. The task "{}" is {}, and its id differs only in {}.',
        source_file, source_line, stray_id, task_id, outcome,
        case
            when lower(stray_id) = lower(task_id) then 'letter case'
            when bare(stray_id) = bare(task_id) then 'spaces or invisible characters'
            else 'Unicode form'
        end
    ) as evidence,
    'If it is the same task, log the outcome again with the id exactly as its calls have it.' as action
from task_costs
left join plain_ids using (task_id)
join strays on bare_id = bare(coalesce(plain, task_id))
qualify row_number() over (partition by task_id order by stray_id) = 1
