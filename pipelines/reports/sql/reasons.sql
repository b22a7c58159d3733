-- One row for each of some tasks: what its cost went on.
with named as (from task_costs where task_id in (select unnest($task_ids::varchar[]))),

replayed as (
    select
        task_id,
        count(*) filter (is_sure and missed_tokens > 0) as misses,
        coalesce(sum(missed_usd) filter (is_sure), 0)::decimal(38, 6) as missed_usd,
        arg_max(cause, (missed_usd, cause)) filter (is_sure and missed_tokens > 0) as cause,
        bool_or(is_firm) as has_firm_miss,
        max(prompt_tokens) as largest_prompt_tokens
    from call_waste('named', $since_day, $until_day)
    group by task_id
)

from named left join replayed using (task_id);
