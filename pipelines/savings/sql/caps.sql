-- A row per role, lever and cap that would have cut some task short.
with cut as (
    select task, 'step_cap' as lever, cap, sum(usd) as saved
    from cuts join unnest($step_caps::int[]) as caps(cap) on steps > cap
    group by all
    union all
    select task, 'attempt_cap', cap, sum(usd)
    from cuts join unnest($attempt_caps::int[]) as caps(cap) on attempts > cap
    group by all
),

-- A task with no outcome may yet be accepted. So each cap is tested without them, and again as if they all were.
tested as not materialized (
    select task, role, usd, low, high, outcome, is_hopeful, (outcome in ('accepted', 'open'))::int as won
    from chosen_tasks, (values (false), (true)) as cases(is_hopeful)
    where is_hopeful or outcome <> 'open'
),

roles as (
    select
        role, is_hopeful, count(*) as tasks, sum(usd) as role_usd, sum(won) as accepted, role_usd / nullif(accepted, 0) as worth,
        sum(usd ** 2) - 2 * worth * sum(usd * won) + worth ** 2 * accepted as spread
    from tested
    group by role, is_hopeful
),

-- Cost per accepted task falls just when the dollars saved exceed the accepted tasks lost, at what one costs today.
gains as (
    select
        role, is_hopeful, lever, cap, tasks, role_usd, accepted,
        count(*) as tasks_cut, sum(won) as lost, sum(saved) as usd, sum(saved * low) as low_usd,
        case when count(high) = count(*) then sum(saved * high) end as high_usd,
        sum(saved - worth * won) as gain,
        -- The delta method, with one more task lost, since a sample with no loss does not show that there is none.
        sum((saved - worth * won) ** 2) - gain ** 2 / tasks + worth ** 2
            - 2 * (lost / accepted) * sum((saved - worth * won) * (tested.usd - worth * won))
            + (lost / accepted) ** 2 * spread as variance
    from cut
    join tested using (task)
    join roles using (role, is_hopeful)
    group by role, is_hopeful, lever, cap, tasks, role_usd, accepted, worth, spread
)

select
    role, lever, cap, known.tasks, known.role_usd, known.accepted,
    coalesce(known.tasks_cut, 0) as tasks_cut, coalesce(known.lost, 0) as lost,
    coalesce(known.usd, 0) as usd, coalesce(known.low_usd, 0) as low_usd, hoped.high_usd,
    hoped.tasks_cut - coalesce(known.tasks_cut, 0) as open_cut,
    hoped.lost / hoped.accepted as lost_share,
    coalesce(known.gain, 0) as gain,
    least(
        coalesce(known.gain / sqrt(greatest(known.variance, 1e-18)), 0), hoped.gain / sqrt(greatest(hoped.variance, 1e-18))
    ) as standard_errors
from (from gains where is_hopeful) as hoped
left join (from gains where not is_hopeful) as known using (role, lever, cap)
order by role, lever, cap;
