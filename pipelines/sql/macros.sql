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

-- Negative where the line has no id.
create temp macro line_hash(request_id, task_id, log_head, source_line) as
    (hash(line_key(request_id, task_id, log_head, source_line)) >> 1)::bigint * if(request_id is null, -1, 1);

-- DuckDB may change its hash function between releases. This tells us when it has.
create temp macro hasher() as line_hash('a text of some length', null, null, null);

-- Money is split as whole picodollars, because DuckDB divides decimals in floating point.
create temp macro to_pico(usd) as (usd::decimal(25, 12) * 1000000000000::decimal(13, 0))::hugeint;
create temp macro to_usd(pico) as (pico::decimal(26, 0) * 0.000000000001::decimal(12, 12))::decimal(38, 12);

-- One member's share, given its weight and the running weight up to it. The shares add up to `amount` exactly.
create temp macro share(amount, weight, running_weight, total_weight) as
    amount::hugeint * running_weight // total_weight - amount::hugeint * (running_weight - weight) // total_weight;

-- A sum of doubles depends on the order of the rows. This one does not, so that runs repeat.
create temp macro steady_sum(value) as sum((value * 1e18)::hugeint)::double / 1e18;

-- Undated lines are filed under this day.
create temp macro filed_day(day) as coalesce(day, date '0001-01-01');

-- Which of its day's stored files holds a line. Work is what may cost money: calls, steps and tool calls.
create temp macro category(kind, span_id) as
    case when span_id is not null then 'span' when kind in ('outcome', 'rejected') then kind else 'work' end;

create temp macro is_token(component) as
    component in ('input', 'cache_read', 'cache_write', 'cache_write_1h', 'output');
create temp macro is_tool(component) as component in ('web_search', 'file_search', 'code_execution');

-- A log's clock and the provider's can disagree, and a call can be stamped at its start or its end.
-- A batch can be billed hours from when it is logged.
create temp macro is_after_midnight(moment, tier) as coalesce(moment::time < time '00:10' or tier = 'batch', false);
create temp macro is_before_midnight(moment, tier) as coalesce(moment::time >= time '23:50' or tier = 'batch', false);

-- Whether a log's keys or scopes include this one, by id or by name.
create temp macro is_named(names, id, name) as coalesce(list_contains(names, id) or list_contains(names, name), false);

-- Two sides agree unless both say, and differ.
create temp macro agree(one, other) as coalesce(one = other, true);

create temp macro dollars(usd) as
    if(usd < 0, '-', '') || format(if(abs(usd) < 0.01 and usd <> 0, '${:.6f}', '${:,.2f}'), abs(usd)::double);
create temp macro counted(count) as format('{:,}', round(count)::hugeint);

-- The first few of some names, in a sentence.
create temp macro some_of(names) as
    array_to_string(names[:5], ', ') || if(len(names) > 5, format(' and {} more', len(names) - 5), '');
