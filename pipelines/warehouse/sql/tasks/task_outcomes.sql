-- A row per known outcome of the batch's tasks. One with no time counts as later than those above it in its file, and
-- earlier than those below.
with known as not materialized (from outcomes semi join tasks using (task_id) where outcome is not null),

undated as (select task_id from known where timestamp is null)

select *, timestamp as counts_at from known anti join undated using (task_id)
union all
select
    *,
    coalesce(timestamp, min(timestamp) over (
        partition by task_id, source_file order by source_line rows between current row and unbounded following
    ), 'infinity')
from known
semi join undated using (task_id)
