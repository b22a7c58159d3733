-- A row per known outcome of the batch's tasks. One with no time counts as later than those above it in its file, and
-- earlier than those below.
select
    outcomes.*,
    coalesce(timestamp, min(timestamp) over (
        partition by task_id, source_file order by source_line rows between current row and unbounded following
    ), 'infinity') as counts_at
from outcomes
semi join tasks using (task_id)
where outcome is not null
