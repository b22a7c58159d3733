-- One row per owner, with what it was billed on the days of the period. A call's own value takes the owner's place.
select
    map_from_entries([label for label in map_entries(labels) if label.key in json_keys(owner_labels)]) as labels,
    sum(allocated_usd) as owned_usd
from unplaced_between(first_day := $first, last_day := $last) as unplaced
where cause = 'owned' and $release::varchar is null and has_labels(unplaced, $where)
group by all
order by owned_usd desc, 1;
