-- Each set of days that share an id. The index only suggests these: it has part of each hash, and lines since replaced.
select distinct list_sort(list(distinct filed_day))
from lines
where key_hash >= 0 and key_hash // $day_slots in (select entry // $day_slots from suggested)
group by key_hash
having min(filed_day) <> max(filed_day);
