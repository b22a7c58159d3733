set timezone = 'UTC';
set enable_progress_bar = false;

-- What makes two log lines the same line. A bare counter is an id only within its file and task.
create temp macro line_key(request_id, task_id, log_head, source_line) as
    case
        when request_id is null then log_head || ':' || source_line
        when strlen(request_id) < 10 and try_cast(request_id as integer) is not null
            then concat(log_head, '#', request_id, '#', task_id)
        else request_id
    end;

-- Whether an id has the form of a provider's own. Short ones and counters are applications' and local servers'.
create temp macro is_response_id(id) as regexp_matches(id, '^((msg_|resp_|chatcmpl-|gen-)(.*[A-Za-z]|.{8})|req_\w{24})');

-- Negative where the line has no id.
create temp macro line_hash(request_id, task_id, log_head, source_line) as
    (hash(line_key(request_id, task_id, log_head, source_line)) >> 1)::bigint * if(request_id is null, -1, 1);

-- DuckDB may change its hash function between releases. This tells us when it has.
create temp macro hasher() as line_hash('a text of some length', null, null, null);

-- Undated lines are filed under this day.
create temp macro filed_day(day) as coalesce(day, date '0001-01-01');

-- Which of its day's stored files holds a line. Work is what may cost money: calls, steps and tool calls.
create temp macro category(kind, span_id) as
    case when span_id is not null then 'span' when kind in ('outcome', 'rejected') then kind else 'work' end;
