-- A row per outcome line, with its result in tieout's words.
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
) = 1
