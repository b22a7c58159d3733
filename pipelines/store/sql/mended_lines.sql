-- Some shelves' lines: read again from the logs that are still there, and for other logs, what the intact parts hold.
create or replace temp view new_lines as
from reread_lines
union all by name
select * exclude (key_hash, filed_day) from lines where log_id not in (select log_id from reread_lines);
