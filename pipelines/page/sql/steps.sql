-- The steps of the tasks that reasons.sql last read, in order: one row each, or for a long task one per run of steps.
with numbered as (
    select
        *,
        row_number() over (partition by task_id order by attempt, timestamp, source_line, usd) as step,
        (count(*) over (partition by task_id) - 1) // $most + 1 as size
    from named_calls
)

select
    task_id, size, min(step) as first_step, max(step) as last_step,
    count(*) - count(usd) as unpriced,
    coalesce(sum(usd), 0) as usd,
    coalesce(sum(greatest(0, least(missed_usd, usd))) filter (is_sure and usd is not null), 0) as missed_usd
from numbered
group by task_id, size, (step - 1) // size
order by task_id, first_step;
