-- A row for each set of days on which a session has calls, both from a `$totalling` source and from another.
select distinct list_sort(list(distinct filed_day))
from (select filed_day, run_id, list_contains($totalling, log_source) as is_total from lines where kind = 'call')
where run_id is not null
group by run_id
having bool_or(is_total) and not bool_and(is_total) and min(filed_day) <> max(filed_day);
