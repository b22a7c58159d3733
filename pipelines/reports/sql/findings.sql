-- One row for each of the largest findings of a kind, with the count and dollars of all of that kind.
select *, count(*) over same_kind as kind_count, sum(impact_usd) over same_kind as kind_usd
from findings_between(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
left join (select task_id, certainty from task_costs) using (task_id)
window same_kind as (partition by kind)
qualify row_number() over (same_kind order by impact_usd desc, task_id, role) <= $top
order by
    list_position(['retry_storm', 'runaway_loop', 'no_cache_hits', 'cache_misses', 'hit_rate_fall', 'cost_jump'], kind), kind,
    impact_usd desc, task_id, role;
