-- One row: the metrics of the chosen tasks, without those that are still waiting for their verdict.
-- An open task waits for $verdict_days, or else for as long as its role's accepted tasks suggest. Then it is abandoned.
with recent as (
    select
        role,
        max(last_at)::date as newest_day,
        2 * count(outcome_at) > count(*) as is_dated,
        quantile_disc(epoch(outcome_at - last_at), 0.95) / 86400 as lag_days
    from select_tasks(first_day := $today::date - 90, last_day := $today)
    where outcome = 'accepted'
    group by role
),

settled as (
    -- Where verdicts are given at all, a task that never got one has failed.
    select 'settled' as name, task.* replace (if(outcome = 'open' and newest_day is not null, 'failed', outcome) as outcome)
    from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where) as task
    join (select task_id, role as first_role from task_costs) using (task_id)
    left join recent on recent.role = first_role
    where outcome <> 'open' or last_at is null or $today::date - last_at::date > coalesce(
        $verdict_days::int,
        -- Undated verdicts show only how far they have got, and do not come in order.
        if(is_dated, greatest(1, ceil(1.5 * lag_days)), least(14, $today::date - newest_day + 2))
    )
    union all by name
    select 'settled' as name
)

from metrics('settled');
