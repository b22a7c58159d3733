-- A row per task and value of a label: the task's work under that value, and how that work was judged.
create macro trials_by(field, first_day := null, last_day := null, of_release := null, labelled := null, part := 0, parts := 1) as table
with pieces as (
    select
        task_id, label_of(spend, field) as name, attempt, variant, release, run_id, attempt_outcome, certainty,
        has_labels(spend, labelled) as is_wanted,
        first_at, last_at, model_calls, is_complete, total_usd, low_usd, high_usd
    from spend
    semi join select_tasks(first_day := first_day, last_day := last_day, of_release := of_release) using (task_id)
    where hash(task_id) % parts = part and name is not null and (of_release is null or release = of_release)
),

-- A null name is for the outcome lines that give none.
verdicts as (
    select
        task_id,
        case field
            when 'variant' then variant when 'role' then role when 'release' then release when 'run_id' then run_id
            else json_extract_string(labels, '/' || field)
        end as name,
        count(*) as lines,
        case when field <> 'variant' then last(outcome order by timestamp nulls last, read_order) end as named_outcome
    from outcomes
    where hash(task_id) % parts = part and outcome is not null and (of_release is null or coalesce(release, of_release) = of_release)
    group by task_id, name
),

-- A suite starts a task over in each run or release, and judges it each time. Only the last time counts.
reruns as (
    select starts.task_id, starts.name, count(*) as runs, max({first_at: first_at, release: release, run_id: run_id}) as latest
    from (
        select task_id, name, attempt, release, run_id, min(first_at) as first_at
        from pieces
        semi join (from verdicts where lines > 1) using (task_id)
        where model_calls > 0
        group by task_id, name, attempt, release, run_id
        qualify attempt = min(attempt) over (partition by task_id, name)
    ) as starts
    left join verdicts as named on named.task_id = starts.task_id and named.name = starts.name
    left join (from verdicts where name is null) as unnamed on unnamed.task_id = starts.task_id
    group by starts.task_id, starts.name
    having count(*) between 2 and max(coalesce(named.lines, 0) + coalesce(unnamed.lines, 0))
),

added as (
    select
        task_id, name,
        coalesce(any_value(runs), 1) as runs,
        greatest(1, count(distinct attempt)) as attempts,
        min(first_at) as first_at,
        max(last_at) as last_at,
        min(attempt) as first_attempt,
        arg_max(
            {outcome: attempt_outcome, attempt: attempt, release: release, variant: case when field <> 'variant' then variant end},
            (attempt_outcome <> 'open', coalesce(attempt, 0), coalesce(last_at, '-infinity'), attempt_outcome)
        ) as judged,
        case when not bool_and(is_complete) then 'unknown' when bool_and(certainty = 'exact') then 'exact' else 'approximate' end as certainty,
        sum(total_usd) as total_usd,
        sum(low_usd) as low_usd,
        case when count(high_usd) = count(*) then sum(high_usd) end as high_usd
    from pieces
    left join reruns using (task_id, name)
    where is_wanted and (
        runs is null
        or release is not distinct from latest['release'] and run_id is not distinct from latest['run_id']
        or first_at > latest['first_at']
    )
    group by task_id, name
),

-- Values that share an attempt share its outcome, which says nothing of any one of them.
crowds as (
    select task_id, judged['attempt'] as attempt, judged['release'] as release, judged['variant'] as variant, count(*) as sharers
    from added
    group by all
    having count(*) > 1
)

select
    added.task_id, added.name,
    case
        when field = 'variant' and (named.lines > 0 or unnamed.lines >= sharers) then judged['outcome']
        else coalesce(named.named_outcome, case when sharers is null then judged['outcome'] end, 'open')
    end as outcome,
    first_attempt, attempts, runs, first_at, last_at, certainty, total_usd, low_usd, high_usd
from added
left join verdicts as named on named.task_id = added.task_id and named.name = added.name
left join (from verdicts where name is null) as unnamed on unnamed.task_id = added.task_id
left join crowds
    on crowds.task_id = added.task_id and crowds.attempt is not distinct from judged['attempt']
    and crowds.release is not distinct from judged['release'] and crowds.variant is not distinct from judged['variant'];

create view trials as select * rename (name as variant) from trials_by('variant');
