-- A row per attempt, variant and release of each task of the batch that has several, with the outcome of that work.
-- Empty without rows in: costs where outcome <> 'open'
with work as (
    select
        task_id, attempt,
        coalesce(line.variant, task.variant) as variant,
        coalesce(line.release, task.release) as release,
        coalesce(min(line.first_at) filter (line.model_calls > 0), min(line.first_at), '-infinity') as began_at
    from task_work as line
    join (select task_id, variant, release from costs where outcome <> 'open') as task using (task_id)
    group by all
),

tries as (
    select *, row_number() over (task order by began_at, attempt, variant, release) as place, max(attempt) over task as last_attempt
    from work
    semi join (select task_id from work group by task_id having count(*) > 1) using (task_id)
    window task as (partition by task_id)
),

-- A line with no attempt reads as attempt 1, so that number counts only where the task's outcomes have others.
verdicts as (
    select
        *,
        bool_or(attempt <> 1) over (partition by task_id) as is_numbered,
        row_number() over (partition by task_id order by counts_at, timestamp nulls first, read_order) as turn
    from task_outcomes
    semi join tries using (task_id)
),

-- An outcome is for the work that it names, and among that for the last to begin before it.
placed as (
    select task_id, place, turn, outcome, verdicts.variant is null as is_for_all_variants
    from verdicts
    join tries using (task_id)
    qualify row_number() over (
        partition by task_id, turn
        order by
            (verdicts.variant = tries.variant) is true desc,
            (verdicts.release = tries.release) is true desc,
            is_numbered and verdicts.attempt = tries.attempt desc,
            began_at <= counts_at desc,
            place desc
    ) = 1
)

select
    task_id, attempt, variant, release,
    coalesce(
        own,
        first_value(shared ignore nulls) over (
            partition by task_id, attempt, release order by place rows between current row and unbounded following
        ),
        if(attempt < last_attempt, 'failed', 'open')
    ) as try_outcome
from tries
left join (
    select task_id, place, arg_max(outcome, turn) as own, arg_max(outcome, turn) filter (is_for_all_variants) as shared
    from placed
    group by task_id, place
) using (task_id, place)
