-- A month of the table named by $entries, as far as it has the labels $where: one row per value of $field, and per
-- cause of what is charged to nobody.
with valued as (
    select
        *,
        if($field = 'outcome', outcome, label_of(entry, $field)) as value,
        -- A model or a key is the bill's own label, and says no more of untagged calls than of the rest of the bill.
        task_id is not null or value is not null and (
            cause = 'owned' or cause = 'untagged_calls' and $field not in ('model', 'provider', 'workspace', 'api_key')
        ) as is_charged
    from query_table($entries) as entry
    where month = $month and has_labels(entry, $where)
)

select
    case
        when not is_charged then 'unattributed'
        when count(task_id) > 0 then 'tasks'
        when bool_and(cause = 'owned') then 'owned'
        else 'untagged'
    end as kind,
    if(is_charged, value, cause) as name,
    sum(usd) as exact_usd,
    -- Null in a statement that version 0.1.0 closed, which did not record how certain its tasks were.
    sum(usd * (not is_exact)::int) as approximate_usd,
    list_sort(list_distinct(flatten(list(distinct doubts)))) as doubts,
    nullif(sum(usd) filter (is_charged and cause = 'owned'), 0) as owned_usd,
    nullif(sum(usd) filter (is_charged and cause = 'untagged_calls'), 0) as untagged_usd
from valued
group by is_charged, name
having sum(usd) <> 0
order by not is_charged, exact_usd desc, name;
