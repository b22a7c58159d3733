-- The slots that each step may have been billed in. They are its own, and more doubtfully the next on either side.
create or replace temp table step_slots as
with busy as (
    select profile_id, width, slot, steady_sum(usd) as usd from access join buckets using (channel_id) group by all
),

homes as (
    select *, floor(second / width)::int as home, count(*) over (partition by profile_id, width, home) as housemates
    from timed_steps
    join (select distinct profile_id, width from access) using (profile_id)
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

occupied as (select distinct profile_id, width, home as slot, true as is_occupied from homes),

leaning as (
    select
        step_id, near.profile_id, task_id, attempt, position, timestamp, near.width, near.slot,
        if(side = 0, 1, if(is_fitted, 1, 1e-9) * exp(-gap / 10)) as lean
    from near
    join busy on (busy.profile_id, busy.width, busy.slot) = (near.profile_id, near.width, near.slot)
    left join busy as own on (own.profile_id, own.width, own.slot) = (near.profile_id, near.width, home)
    left join occupied on (occupied.profile_id, occupied.width, occupied.slot) = (near.profile_id, near.width, near.slot)
    cross join clock
    where side = 0
        or own.usd is null and home between 0 and 86400 / near.width - 1
        or is_occupied and is_fitted
        or home not between 0 and 86400 / near.width - 1 and gap <= 15
        -- A slot with no step of its own is claimed only if it looks like a call that ran over the edge.
        or gap <= if(is_fitted, 40, 15) and housemates > 1 and busy.usd <= 3 * own.usd
)

select * replace (lean / steady_sum(lean) over (partition by step_id, width) as lean) from leaning;

-- An attempt's expected weight in a channel and slot, before its own scale is known.
create or replace temp table links as
with by_slot as (
    select
        task_id, attempt, profile_id, width, slot,
        steady_sum(lean) as steps,
        steady_sum(lean * (position - 1)) as earlier_steps,
        min(timestamp) as first_at
    from step_slots
    group by all
)

select
    dense_rank() over (order by task_id, provider, model_key) as lane_id,
    task_id, attempt, channel_id, slot,
    steps + earlier_steps * case kind when 'history' then 0.3 when 'tokens' then 0.1 else 0 end as weight,
    coalesce(usd, 0) as usd
from by_slot
join access using (profile_id, width)
join channels using (channel_id)
left join buckets using (channel_id, slot)
left join (select provider, covers_until from bills where day = $day) using (provider)
where not coalesce(first_at >= covers_until, false) and steps > 0;

update links set weight = weight * level
from (
    select channel_id, steady_sum(usd) as usd, any_value(total) as total, steady_sum(usd) / any_value(total) as level
    from (select distinct channel_id, slot, usd from links)
    join (select channel_id, steady_sum(weight) as total from links group by all) using (channel_id)
    group by channel_id
) as levels
where levels.channel_id = links.channel_id;

create or replace temp table scales as
select lane_id, steady_sum(weight) as expected, 1::double as scale from links group by lane_id having expected > 0;
