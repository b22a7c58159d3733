-- One number: how much of the change in the mean comes from task mix. That is what B's mix of roles and variants
-- would have cost at A's means, less A's mean. A kind of task that A lacks is all mix. A label that the two sides
-- were chosen by tells no kinds apart.
with a as (
    select if($by_role, role, null) as role, if($by_variant, variant, null) as variant, count(*) as n, sum(total_usd) as usd
    from select_tasks(first_day := $a_first, last_day := $a_last, of_release := $a_release, labelled := $a_where)
    group by all
),

b as (
    select if($by_role, role, null) as role, if($by_variant, variant, null) as variant, count(*) as n, sum(total_usd) as usd
    from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
    group by all
)

select usd_per(sum(coalesce(usd_per(a.usd * b.n, a.n), b.usd)), sum(b.n)) - (select usd_per(sum(usd), sum(n)) from a)
from b
left join a on (a.role, a.variant) is not distinct from (b.role, b.variant);
