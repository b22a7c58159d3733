-- Each set of days on which one of the added request ids has been logged. A hash collision only adds a needless link.
create or replace temp table shared_ids as
select key_hash
from lines
where coalesce(trace_id, request_id) is not null and (
    $all_are_new or not getvariable('hashes_hold')
    or key_hash in (select key_hash from added_lines where coalesce(trace_id, request_id) is not null)
)
group by key_hash
having min(filed_day) <> max(filed_day);

select distinct list_sort(list(distinct filed_day))
from lines
where exists (from shared_ids) and key_hash in (from shared_ids)
group by key_hash;
