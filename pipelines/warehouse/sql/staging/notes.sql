-- Outcomes and rejected lines of the changed days. Neither changes how a bill is split.
create temp table new_outcomes as
select
    day, timestamp, task_id, attempt, role, run_id, variant, release, source_file, source_line, lines.result,
    coalesce(
        outcome_names.outcome,
        case when lower(lines.result) in ('accepted', 'rejected', 'failed') then lower(lines.result) end
    ) as outcome
from lines
left join outcome_names on lower(lines.result) = lower(outcome_names.result)
where kind = 'outcome'
qualify row_number() over (
    partition by log_head, source_line, task_id, timestamp, lines.result order by source_file
) = 1;

insert into touched_tasks
select task_id from new_outcomes
union
select task_id from outcomes where filed_day(day) in (from note_days);

delete from outcomes where filed_day(day) in (from note_days);
insert into outcomes by name from new_outcomes;

delete from rejected_lines where filed_day(day) in (from note_days);
insert into rejected_lines by name
select min(source_file) as file, source_line as line, reason, day
from lines
where kind = 'rejected'
group by log_head, source_line, reason, day
union all by name
select * from file_problems where filed_day(null) in (from note_days);
