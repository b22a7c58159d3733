-- One row per owner, with what it was billed on the days of the period.
select labels, sum(allocated_usd) as owned_usd
from unplaced_between(first_day := $first, last_day := $last) as unplaced
where cause = 'owned' and $release::varchar is null and has_labels(unplaced, $where)
group by labels
order by owned_usd desc, labels;
