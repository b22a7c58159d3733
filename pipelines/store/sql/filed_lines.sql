-- A row for each of the `new_lines`, with its hash, and the day and category that choose its file.
select
    *,
    line_hash(coalesce(trace_id, request_id), task_id, log_head, source_line) as key_hash,
    filed_day(day) as filed_day,
    category(kind, span_id) as category
from new_lines
