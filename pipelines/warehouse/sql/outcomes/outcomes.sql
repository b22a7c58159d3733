-- A row per outcome line, with its result in tieout's words.
with once as (
    select line.*, place
    from (from lines where kind = 'outcome') as line
    asof left join places on places.log_id = line.log_id and source_line >= from_line
    qualify row_number() over (partition by log_head, source_line, task_id, timestamp, result order by place, source_file) = 1
),

named as (
    select
        once.*,
        coalesce(outcome, case when lower(once.result) in ('accepted', 'rejected', 'failed') then lower(once.result) end) as outcome
    from once
    left join outcome_names on lower(once.result) = lower(outcome_names.result)
    -- A sheet that is exported again under its old name repeats its rows.
    qualify row_number() over (partition by source_file, source_line, task_id, timestamp, once.result order by place desc, outcome_names.outcome) = 1
)

select *, row_number() over (partition by task_id, timestamp order by place, source_line, result, source_file) as read_order
from named
