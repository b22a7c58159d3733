select log_id, list(filed_day), bool_or(kind in ('call', 'activity', 'outcome')) as has_yielded
from (select distinct log_id, filed_day, kind from lines)
group by log_id;
