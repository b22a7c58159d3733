-- One row per owner, with what it was billed on the days of the period.
with owned as (
    select
        owner_labels::json::map(varchar, varchar) as labels, provider, workspace, api_key, model, allocated_usd,
        null::varchar as role, null::varchar as variant, null::varchar as release, null::varchar as run_id, task_id
    from allocations
    where cause = 'owned' and is_between(day, $first, $last) and $release::varchar is null
)

select labels, sum(allocated_usd) as owned_usd
from owned
where has_labels(owned, $where)
group by labels
order by owned_usd desc, labels;
