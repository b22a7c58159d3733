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
        step_id, near.profile_id, task_id, attempt, reply_size, history_size, timestamp, near.width, near.slot,
        if(side = 0, 1, if(is_fitted, 0.5, 1e-9) * exp(-gap / 8)) as lean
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

-- An attempt's expected weight in a channel and slot, before its own scale is known. A lane is a model that a task's
-- steps may have used. `trust` is how far a channel's dollars show a task's scale: cache misses swamp the additions.
create or replace temp table links as
with by_slot as (
    select
        task_id, attempt, profile_id, width, slot,
        steady_sum(lean) as steps,
        steady_sum(lean * reply_size) as replies,
        steady_sum(lean * history_size) as history,
        min(timestamp) as first_at
    from step_slots
    group by all
)

select
    dense_rank() over (order by task_id, profile_id, provider, model_key) as lane_id,
    task_id, attempt, profile_id, channel_id, slot, steps,
    case kind
        when 'history' then steps + history
        when 'reply' then replies
        when 'addition' then replies + 0.1 * history
        when 'tokens' then replies + 0.5 * history
        else steps
    end as weight,
    if(kind in ('history', 'reply', 'tokens'), 1, 0.1) as trust,
    coalesce(usd, 0) as usd
from by_slot
join access using (profile_id, width)
join channels using (channel_id)
left join buckets using (channel_id, slot)
left join (select provider, covers_until from bills where day = $day) using (provider)
where not coalesce(first_at >= covers_until, false) and steps > 0;

create or replace temp table lane_weights as
select lane_id, channel_id, any_value(trust) as trust, steady_sum(weight) as weight from links group by lane_id, channel_id;

create or replace temp table linked_usd as
select channel_id, steady_sum(usd) as usd from (select distinct channel_id, slot, usd from links) group by channel_id;

-- A task is unlikely to use a model that was not billed in many of its slots. `clarity` is low where so many tasks
-- share those slots that the dollars can say little about any one of them.
create or replace temp table lanes as
with by_slot as (
    select *, steady_sum(steps) over (partition by channel_id, slot) as crowd
    from (
        select lane_id, task_id, profile_id, slot, min(channel_id) as channel_id, max(steps) as steps, bool_or(usd > 0) as is_billed
        from links
        group by lane_id, task_id, profile_id, attempt, slot
    )
),

by_lane as (
    select
        lane_id, task_id, profile_id,
        steady_sum(steps) as steps,
        steady_sum(if(is_billed, steps, 0)) as billed_steps,
        steady_sum(steps * steps / (crowd + 1e-12)) as own_steps
    from by_slot
    group by lane_id, task_id, profile_id
)

select
    lane_id, steps,
    least(1, 3 * own_steps / steps) as clarity,
    dense_rank() over (order by task_id, profile_id) as choice_id,
    billed_steps / max(billed_steps) over (partition by task_id, profile_id) as presence
from by_lane
where billed_steps > 0;

create or replace temp table scales as select lane_id, presence ** 6 + 1e-6 as scale from lanes;
