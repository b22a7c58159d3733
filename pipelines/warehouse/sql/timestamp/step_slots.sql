-- A row per step and slot that it may have been billed in: its own, and more doubtfully the next on either side.
with busy as (
    select terms_id, width, slot, steady_sum(usd) as usd from step_channels join buckets using (channel_id) group by all
),

homes as (
    select *, floor(second / width)::int as home, count(*) over (partition by terms_id, width, home) as housemates
    from timed_steps
    join (select distinct terms_id, width from step_channels) using (terms_id)
),

near as (
    select
        homes.*,
        home + side as slot,
        side,
        case side when 0 then 0 when 1 then (home + 1) * width - second else second - home * width end as gap
    from homes, (values (-1), (0), (1)) as sides(side)
    where gap <= 60
),

occupied as (select distinct terms_id, width, home as slot, true as is_occupied from homes),

leaning as (
    select
        step_id, near.terms_id, task_id, attempt, reply_size, history_size, timestamp, near.width, near.slot,
        if(side = 0, 1, if(is_fitted, 0.5, 1e-9) * exp(-gap / 8)) as lean
    from near
    join busy on (busy.terms_id, busy.width, busy.slot) = (near.terms_id, near.width, near.slot)
    left join busy as own on (own.terms_id, own.width, own.slot) = (near.terms_id, near.width, home)
    left join occupied on (occupied.terms_id, occupied.width, occupied.slot) = (near.terms_id, near.width, near.slot)
    cross join clock
    where side = 0
        or own.usd is null and home between 0 and 86400 / near.width - 1
        or is_occupied and is_fitted
        or home not between 0 and 86400 / near.width - 1 and gap <= 15
        -- A slot with no step of its own is claimed only if it looks like a call that ran over the edge.
        or gap <= if(is_fitted, 40, 15) and housemates > 1 and busy.usd <= 3 * own.usd
)

select * replace (lean / steady_sum(lean) over (partition by step_id, width) as lean) from leaning
