-- One row: the dollars with the labels $where that have no day, and so are in no month.
select coalesce(sum(total_usd), 0) as usd
from (from spend where day is null union all by name from untagged_spend where day is null) as part
where has_labels(part, $where);
