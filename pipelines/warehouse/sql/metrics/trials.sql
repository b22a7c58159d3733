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
lines as not materialized (
    select
        task_id, attempt, release, run_id, timestamp, read_order, outcome,
        case field
            when 'variant' then variant when 'role' then role when 'release' then release when 'run_id' then run_id
            else json_extract_string(labels, '/' || field)
        end as name
    from outcomes
    semi join pieces using (task_id)
    where outcome is not null and (of_release is null or coalesce(release, of_release) = of_release)
),

verdicts as (
    select
        task_id, name,
        count(*) as lines,
        case when field <> 'variant' then last(outcome order by timestamp nulls last, read_order) end as named_outcome
    from lines
    group by task_id, name
),

-- A suite starts a task over in each run or release.
starts as (
    select
        *,
        lead(first_at) over (partition by task_id, name order by first_at, release, run_id) as next_at,
        lead(first_at) over (partition by task_id order by first_at, release, run_id, name) as any_next_at
    from (
        select task_id, name, attempt, release, run_id, min(first_at) as first_at, bool_or(is_wanted) as is_wanted
        from pieces
        semi join (select task_id from pieces group by task_id having min(hash(release, run_id)) < max(hash(release, run_id))) using (task_id)
        where model_calls > 0
        group by task_id, name, attempt, release, run_id
        qualify attempt = min(attempt) over (partition by task_id, name)
    )
),

-- An outcome is for the run or release that it names, and failing a run, for the one under way at its time.
judged_starts as (
    select starts.*, last(line.outcome order by line.timestamp nulls last, line.read_order) as run_outcome
    from starts
    left join lines as line
        on line.task_id = starts.task_id
        and coalesce(line.name = starts.name, true) and coalesce(line.release = starts.release, true)
        and coalesce(
            case when line.name is not null or line.run_id <> starts.run_id then line.run_id = starts.run_id end,
            line.timestamp >= first_at and line.timestamp < coalesce(case when line.name is null then any_next_at else next_at end, 'infinity')
        )
    group by all
),

-- One run gives both the cost and the outcome: the last that is selected and judged. Work that was only resumed is one run.
reruns as (
    select
        starts.task_id, starts.name, count(*) as runs,
        arg_max(
            {first_at: first_at, next_at: next_at, release: release, run_id: run_id, outcome: run_outcome},
            (is_wanted, run_outcome is not null, coalesce(first_at, '-infinity'), next_at is null, release, run_id)
        ) as latest
    from judged_starts as starts
    left join verdicts as named on named.task_id = starts.task_id and named.name = starts.name
    left join (from verdicts where name is null) as unnamed on unnamed.task_id = starts.task_id
    group by starts.task_id, starts.name
    having count(*) > 1 and (
        count(*) <= max(coalesce(named.lines, 0) + coalesce(unnamed.lines, 0))
        or bool_or(run_outcome is not null and next_at is not null)
    )
),

added as (
    select
        task_id, name,
        coalesce(any_value(runs), 1) as runs,
        any_value(coalesce(latest['outcome'], case when latest['next_at'] is not null then 'open' end)) as run_outcome,
        greatest(1, count(distinct attempt)) as attempts,
        min(first_at) as first_at,
        max(last_at) as last_at,
        min(attempt) as first_attempt,
        arg_max(last_at, (-attempt, last_at)) as first_attempt_ends_at,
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
        or first_at > latest['first_at'] and first_at < coalesce(latest['next_at'], 'infinity')
    )
    group by task_id, name
),

-- Verdicts that name no value show a repeat only where the task has more of them than attempts.
overjudged as (
    select task_id, trials
    from (from verdicts where name is null)
    join (select task_id, sum(attempts * runs) as tries, count(*) as trials from added group by task_id) using (task_id)
    where lines > tries
),

-- A first attempt that went on after a verdict, and was judged again, was either retried or started over.
repeats as (
    select
        added.task_id, added.name, last_at as ends_at,
        attempts = 1 and first(outcome order by timestamp nulls last, read_order) = 'accepted' as was_accepted,
        -- Accepted work is not retried. And among several values, a second verdict that names none could be any one's.
        was_accepted or any_value(trials) > 1 and count(line.name) = 0 as is_unjudged,
        max(timestamp) filter (timestamp < first_attempt_ends_at) as judged_at
    from added
    semi join (select task_id from verdicts where lines > 1) using (task_id)
    left join overjudged using (task_id)
    join lines as line on line.task_id = added.task_id
    where coalesce(line.name = added.name, overjudged.task_id is not null and timestamp is not null)
        and coalesce(timestamp >= first_at, runs = 1)
    group by added.task_id, added.name, first_at, last_at, attempts
    having count(*) > count(distinct attempt) and case
        when count(timestamp) > 0 then judged_at is not null
        when was_accepted then first_at::date < last_at::date
        else count(*) > attempts and first_at < last_at
    end
),

-- If it was started over, it cost no less than the work that began after that verdict.
last_runs as (
    select
        task_id, name, is_unjudged,
        coalesce(sum(low_usd) filter (is_wanted and first_at > judged_at and last_at <= ends_at), 0) as least_usd
    from repeats
    join pieces using (task_id, name)
    group by task_id, name, is_unjudged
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
        when is_unjudged then 'open'
        when run_outcome is not null then run_outcome
        when field = 'variant' and (named.lines > 0 or unnamed.lines >= sharers) then judged['outcome']
        else coalesce(named.named_outcome, case when sharers is null then judged['outcome'] end, 'open')
    end as outcome,
    first_attempt, attempts, runs, least_usd is not null as may_be_rerun, first_at, last_at,
    case when may_be_rerun and certainty = 'exact' then 'approximate' else certainty end as certainty,
    total_usd, coalesce(least_usd, low_usd) as low_usd, high_usd
from added
left join last_runs on last_runs.task_id = added.task_id and last_runs.name = added.name
left join verdicts as named on named.task_id = added.task_id and named.name = added.name
left join (from verdicts where name is null) as unnamed on unnamed.task_id = added.task_id
left join crowds
    on crowds.task_id = added.task_id and crowds.attempt is not distinct from judged['attempt']
    and crowds.release is not distinct from judged['release'] and crowds.variant is not distinct from judged['variant'];

create view trials as select * rename (name as variant) from trials_by('variant');
