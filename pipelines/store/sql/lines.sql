-- Makes `lines`: a row for each stored line, copies included.
-- Stored hashes save reading every id, and serve as long as DuckDB still hashes the same way.
set variable hashes_hold = $hasher::bigint is not distinct from hasher();

create or replace temp view lines as
select * replace (
    if(getvariable('hashes_hold'), key_hash, line_hash(coalesce(trace_id, request_id), task_id, log_head, source_line)) as key_hash
)
from stored_lines;
