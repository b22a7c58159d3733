-- Makes `named_calls`, with a row per call of some tasks.
create or replace temp table named as from task_costs where task_id in (select unnest($task_ids::varchar[]));
create or replace temp table named_calls as
select task_id, attempt, timestamp, source_line, prompt_tokens, usd, is_total, is_sure, is_firm, cause, missed_tokens, missed_usd
from call_waste('named', $since_day, $until_day);

-- One row for each of those tasks: what its cost went on.
with replayed as (
    select
        task_id,
        count(*) filter (is_sure and missed_tokens > 0) as misses,
        coalesce(sum(missed_usd) filter (is_sure), 0)::decimal(38, 6) as missed_usd,
        arg_max(cause, (missed_usd, cause)) filter (is_sure and missed_tokens > 0) as cause,
        bool_or(is_firm) as has_firm_miss,
        bool_or(is_total) as has_totals,
        max(prompt_tokens) as largest_prompt_tokens
    from named_calls
    group by task_id
)

from named left join replayed using (task_id);
