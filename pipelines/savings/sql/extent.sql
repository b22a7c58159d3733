-- One row: the selection's size, and the days with data that a monthly figure is scaled by.
with worked as (
    select distinct day from spend where is_between(day, $first, $last) and day is not null
        and coalesce(release = $release, $release is null)
),

-- A day that every provider billed nothing for was idle, which is data too. One with a bill and no logs is not.
idle as (
    select day
    from daily_reconciliation
    where day between (select min(day) from worked) and (select max(day) from worked)
    group by day
    having bool_and(coalesce(billed_usd = 0, false))
)

select
    count(*) as n,
    count(*) filter (outcome = 'accepted') as accepted,
    count(*) filter (not is_exact) as inexact,
    count(*) filter (not is_complete) as incomplete,
    coalesce(sum(usd), 0) as usd,
    (
        -- The day of the last run counts as far as it had got.
        select sum(case when day = published_at::date then greatest(epoch(published_at::time), 3600) / 86400 else 1 end)
        from (from worked union from idle), publication
    ) as days
from chosen_tasks;
