-- A row for each log that took another's place: the logs that lost lines to it, how many of those lines it does not
-- repeat, and how many calls it leaves standing in times that it covers.
select
    new_id,
    coalesce(list(distinct log_id) filter (is_replaced), []),
    count(*) filter (is_replaced and not is_same),
    count(*) filter (is_overlapped and not is_replaced)
from old_lines
group by new_id
order by new_id;
