-- A row per outcome line, with its result in tieout's words.
with once as (
    from lines
    where kind = 'outcome'
    qualify row_number() over (partition by log_head, source_line, task_id, timestamp, result order by source_file) = 1
)

select
    once.*,
    coalesce(outcome, case when lower(once.result) in ('accepted', 'rejected', 'failed') then lower(once.result) end) as outcome
from once
left join outcome_names on lower(once.result) = lower(outcome_names.result)
-- A sheet that is exported again under its old name repeats its rows.
qualify row_number() over (partition by source_file, source_line, task_id, timestamp, once.result order by log_id desc, outcome_names.outcome) = 1
