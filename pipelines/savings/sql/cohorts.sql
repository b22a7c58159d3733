-- A row per trial of each cohort: the tasks of one block that had the same trials, with the same results.
with tried as (
    select
        *,
        outcome = 'accepted' as is_accepted,
        outcome <> 'open' and certainty <> 'unknown' as is_known,
        {began: coalesce(first_at, 'infinity'), attempt: first_attempt} as start
    from trials_by($field, first_day := $first, last_day := $last, of_release := $release, labelled := $where)
),

tasks as (
    select
        task_id,
        (md5_number_lower(task_id) % $blocks)::int as block,
        min(start) as first_start,
        sum(hash(name, is_accepted, is_known)) as results
    from tried
    group by task_id
),

openers as (
    select task_id, sum(hash(name)) as openers from tried join tasks using (task_id) where start = first_start group by task_id
)

select
    dense_rank() over (order by block, results, openers) as cohort,
    block,
    count(*) as tasks,
    name, is_accepted, is_known,
    start = first_start as is_first,
    count(*) filter (runs > 1) as reruns,
    sum(total_usd) as usd,
    sum(low_usd) as low_usd,
    case when count(high_usd) = count(*) then sum(high_usd) end as high_usd,
    sum(attempts) as attempts
from tried
join tasks using (task_id)
join openers using (task_id)
group by block, results, openers, name, is_accepted, is_known, is_first
order by cohort, name
