-- A month of the table named by $entries, as far as it has the labels $where: one row per value of $field, and per
-- cause of what is charged to nobody.
with valued as (
    select
        *,
        if($field = 'outcome', outcome, label_of(entry, $field)) as value,
        task_id is not null or cause = 'owned' and value is not null as is_charged
    from query_table($entries) as entry
    where month = $month and has_labels(entry, $where)
)

select
    case when not is_charged then 'unattributed' when count(task_id) = 0 then 'owned' else 'tasks' end as kind,
    if(is_charged, value, cause) as name,
    sum(usd) as exact_usd,
    -- Null in a statement that version 0.1.0 closed, which did not record how certain its tasks were.
    sum(usd * (not is_exact)::int) as approximate_usd,
    list_sort(list_distinct(flatten(list(distinct doubts)))) as doubts,
    nullif(sum(usd) filter (is_charged and task_id is null), 0) as owned_usd
from valued
group by is_charged, name
having sum(usd) <> 0
order by not is_charged, exact_usd desc, name;
