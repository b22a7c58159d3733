-- A row per attempt, channel and slot, with the attempt's expected weight before its own scale is known. An option is a
-- model that a task's steps may have used. `trust` is how far a channel's dollars show a task's scale: cache misses swamp
-- the additions.
with by_slot as (
    select
        task_id, attempt, terms_id, width, slot,
        steady_sum(lean) as steps,
        steady_sum(lean * reply_size) as replies,
        steady_sum(lean * history_size) as history,
        min(timestamp) as first_at
    from step_slots
    group by all
),

weighed as (
    select
        dense_rank() over (order by task_id, terms_id, provider, model_key) as option_id,
        task_id, attempt, terms_id, channel_id, slot, steps,
        case kind
            when 'history' then steps + history
            when 'reply' then replies
            when 'addition' then replies + 0.1 * history
            when 'tokens' then replies + 0.5 * history
            else steps
        end as weight,
        if(kind in ('history', 'reply', 'tokens'), 1, 0.05) as trust,
        coalesce(usd, 0) as slot_usd
    from by_slot
    join step_channels using (terms_id, width)
    join channels using (channel_id)
    left join buckets using (channel_id, slot)
    left join (select provider, covers_until from bill_days where day = $day) using (provider)
    where not coalesce(first_at >= covers_until, false) and steps > 0
),

-- The steps' own dollars are what their slots hold beyond the background. Each slot is split as the two would predict.
own as (
    select
        channel_id, slot,
        greatest(steady_sum(slot_usd - others_usd) over day, 0.02 * steady_sum(slot_usd) over day)
            * (weight / steady_sum(weight) over day) as expected_usd,
        if(others_usd > 1e-12, expected_usd / (expected_usd + others_usd), 1) as own_share
    from (
        select channel_id, slot, slot_usd, coalesce(background.usd, 0) as others_usd, steady_sum(weight) as weight
        from weighed
        left join background using (channel_id, slot)
        group by all
    )
    window day as (partition by channel_id)
)

select weighed.*, slot_usd * own_share as usd from weighed join own using (channel_id, slot)
