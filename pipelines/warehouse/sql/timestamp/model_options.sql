-- A row per option. A task is unlikely to use a model that was not billed in many of its slots (`presence`). `clarity` is
-- low where so many tasks share those slots that the dollars can say little about any one of them.
with by_slot as (
    select *, steady_sum(steps) over (partition by channel_id, slot) as crowd
    from (
        select option_id, task_id, terms_id, slot, min(channel_id) as channel_id, max(steps) as steps, bool_or(usd > 0) as is_billed
        from links
        group by option_id, task_id, terms_id, attempt, slot
    )
),

by_option as (
    select
        option_id, task_id, terms_id,
        steady_sum(steps) as steps,
        steady_sum(if(is_billed, steps, 0)) as billed_steps,
        steady_sum(steps * steps / (crowd + 1e-12)) as own_steps
    from by_slot
    group by option_id, task_id, terms_id
)

select
    option_id, steps,
    least(1, 3 * own_steps / steps) as clarity,
    dense_rank() over (order by task_id, terms_id) as choice_id,
    billed_steps / max(billed_steps) over (partition by task_id, terms_id) as presence
from by_option
where billed_steps > 0
