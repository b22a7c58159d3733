-- A row per line that could not be read, and per file whose end could not.
select distinct min(source_file) as file, source_line as line, reason, day
from lines
where kind = 'rejected'
group by log_head, source_line, reason, day
union all by name
select * from file_problems where filed_day(null) in (from outcome_days)
