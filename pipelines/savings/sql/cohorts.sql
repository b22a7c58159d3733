-- A row per trial of each cohort: the tasks of one block that had the same trials, with the same results.
with tried as (
    select
        *,
        outcome = 'accepted' as is_accepted,
        outcome <> 'open' and certainty <> 'unknown' as is_known,
        {began: first_at, attempt: first_attempt} as start
    from trials_by(
        $field, first_day := $first, last_day := $last, of_release := $release, labelled := $where, part := $part, parts := $parts
    )
),

-- A task has no opener if two of its trials began at once.
tasks as (
    select
        task_id,
        (md5_number_lower(task_id) % $blocks)::int as block,
        case when min(start, 2)[1] is distinct from min(start, 2)[2] then arg_min(name, start) end as opener,
        sum(hash(name, is_accepted, is_known)) as results
    from tried
    group by task_id
)

select
    dense_rank() over (order by block, results, opener) as cohort,
    block,
    count(*) as tasks,
    name, is_accepted, is_known,
    name is not distinct from opener as is_first,
    count(*) filter (runs > 1) as reruns,
    count(*) filter (may_be_rerun) as maybe_reruns,
    sum(total_usd) as usd,
    sum(low_usd) as low_usd,
    case when count(high_usd) = count(*) then sum(high_usd) end as high_usd,
    sum(attempts) as attempts
from tried
join tasks using (task_id)
group by block, results, opener, name, is_accepted, is_known
order by cohort, name
