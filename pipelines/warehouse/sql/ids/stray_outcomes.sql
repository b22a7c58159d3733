-- A row per id that has an outcome and no work, with one of its lines.
select task_id, min(source_file) as source_file, arg_min(source_line, (source_file, source_line)) as source_line
from outcomes
anti join task_costs using (task_id)
where task_id is not null
group by task_id
