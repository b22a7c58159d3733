-- A row per line that could not be read, and per file whose end could not.
with once as (
    select min(source_file) as file, source_line as line, reason, day, min(task_id) as task_id
    from lines
    where kind = 'rejected'
    group by log_head, source_line, reason, day
)

select file, line, reason, day, min(task_id) as task_id from once group by all
union all by name
select * from file_problems where filed_day(null) in (from outcome_days)
