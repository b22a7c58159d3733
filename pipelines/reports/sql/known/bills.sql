-- One row per provider and run of days whose bills are in one state. A day that nobody asked for is in it too.
with judged as (
    select
        provider, day, problem,
        case
            when status <> 'missing' then if(has_failed, 'stale', status::varchar)
            when problem = 'The day is before `start`.' then 'early'
            else if(has_failed, 'failed', 'unread')
        end as state
    from daily_reconciliation
),

period as (
    select
        coalesce($first::date, min(day)) as first_day,
        least(coalesce($last::date, max(day)), greatest(max(day), (select published_at::date - 1 from publication))) as last_day
    from judged
),

-- Each provider's first day since `start`. One that has never been pulled has only the days that its logs name.
pulled as (
    select provider, min(day) filter (state <> 'early') as since from judged group by provider having bool_or(state not in ('early', 'unread'))
),

days as (
    select provider, day, coalesce(state, 'unread') as state, if(state is null, 'The day has not been pulled.', problem) as problem
    from (
        select provider, unnest(generate_series(greatest(since, first_day), last_day, interval 1 day))::date as day from pulled, period
    )
    full join judged using (provider, day)
    left join pulled using (provider)
    where is_between(day, $first, $last) and (since is null or day >= since)
)

select provider, state, min(day) as first_day, max(day) as last_day, arg_max(problem, day) as problem
from (select *, day - (row_number() over (partition by provider, state order by day))::int as run from days)
group by provider, state, run
union all
select provider, 'early', first_day, least(since - 1, last_day), null from pulled, period where first_day < since and first_day <= last_day
order by provider, first_day;
