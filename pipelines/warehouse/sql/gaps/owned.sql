-- A row per owner and day. It is no fault, and is here so that the day's findings add up.
-- Empty without rows in: allocations where cause = 'owned'
select
    provider, day, 'owned' as cause, null as model, sum(allocated_usd) as unattributed_usd, null as impact_usd,
    format(
        'Spend on {} is owned by {}.',
        some_of(list_sort(list(distinct coalesce(api_key, workspace)))),
        array_to_string([label.key || ' ' || label.value for label in map_entries(as_labels(owner_labels))], ', ')
    ) as evidence,
    'None. The statement charges it to its owner.' as action
from allocations
where cause = 'owned' and day in (from target_days)
group by provider, day, owner_labels
