-- One row for each of the tasks of B that are furthest from what they cost in A. One that A lacks is set against
-- the median of the nearest group that A has.
with a as (from select_tasks(first_day := $a_first, last_day := $a_last, of_release := $a_release, labelled := $a_where)),

b as (from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)),

medians as (
    select role, variant, grouping(role, variant) as breadth, -negated_percentiles(total_usd)[1] as usd
    from a
    group by rollup (role, variant)
),

paired as (
    select
        b.task_id, b.run_id, b.role, b.variant,
        coalesce(a.total_usd, peers.usd, same_role.usd, everyone.usd) as before_usd,
        b.total_usd as after_usd,
        after_usd - before_usd as change_usd,
        case
            when a.task_id is not null then 'same task'
            when peers.usd is not null and b.variant is not null then 'variant median'
            when same_role.usd is not null then 'role median'
            else 'median'
        end as before_is,
        b.is_complete and coalesce(a.is_complete, true) as is_complete,
        b.certainty, b.low_usd, b.high_usd, b.doubts,
        a.certainty as before_certainty, a.low_usd as before_low_usd, a.high_usd as before_high_usd, a.doubts as before_doubts
    from b
    left join a using (task_id)
    left join (from medians where breadth = 0) as peers on (peers.role, peers.variant) is not distinct from (b.role, b.variant)
    left join (from medians where breadth = 1) as same_role on same_role.role = b.role
    cross join (from medians where breadth = 3) as everyone
)

from paired where change_usd <> 0 order by abs(change_usd) desc, task_id limit $top;
