-- A row per task that looks like several jobs under one id. docs/reports.md gives the signs in words.
-- Empty without rows in: task_costs where duration_seconds >= 3600
with lasting as (
    select task_id, role, attempts, first_day, last_at, total_usd
    from task_costs
    anti join task_releases using (task_id)
    where duration_seconds >= 3600 and not is_standing
),

-- Two files can hold the same verdict, and one file can repeat a dated one.
accepts as (
    select task_id, min(accepted_at) as accepted_at, max(times) as times
    from (
        select task_id, min(timestamp) as accepted_at, count(distinct coalesce(timestamp::varchar, source_line::varchar)) as times
        from outcomes
        semi join lasting using (task_id)
        where outcome = 'accepted'
        group by task_id, source_file
    )
    group by task_id
),

worked as (
    select task_id, count(*) as days, min(pause) as shortest_pause
    from (
        select task_id, day - lag(day) over (partition by task_id order by day) as pause
        from (
            select distinct task_id, day
            from (select task_id, day from call_groups union all select task_id, day from activity)
            semi join lasting using (task_id)
            where day is not null
        )
    )
    group by task_id
),

signs as (
    select
        *,
        case
            -- A verdict can be dated by its day alone, and a task can tidy up after it.
            when last_at::date > accepted_at::date and last_at > accepted_at + interval 6 hours
                then format('was accepted on {}, and worked on again afterwards', accepted_at::date::varchar)
            when times >= if(days > 1, 2, 3) and coalesce(last_at > accepted_at, true)
                then format('was accepted {:,} times', times)
            when attempts = 1 and (days >= 3 and shortest_pause >= 6 or days >= 14)
                then format('has one attempt, with work on {:,} separate days', days)
        end as sign
    from lasting
    left join worked using (task_id)
    left join accepts using (task_id)
)

select
    'reused_task_id' as kind, task_id, role, first_day as since_day, last_at::date as day, total_usd as impact_usd,
    format(
        'The id "{}" seems to be reused: it {}. All {} from {} to {} counts as one task, on the last of those days.',
        task_id, sign, usd_text(total_usd), first_day::varchar, last_at::date::varchar
    ) as evidence,
    'Give each run of the job its own task_id, such as its name and the date, and put the name in variant.' as action
from signs
where sign is not null
