-- A row per key. One whose traffic goes on regardless of the steps is somebody else's. The sign is
-- spend in the pauses between steps, or spend that does not rise and fall with them (`response`, in standard errors).
-- Hours show less than minutes do, since other people keep the same ones. Null is no evidence either way.
with keys as (select distinct key_id, width from possible_channels),

activity as (
    select
        key_id,
        floor(least(greatest(second + side * if(is_fitted, 20, 60), 0), 86399) / width)::int as slot,
        count(*) filter (side = 0) as steps
    from timed_steps
    join (select distinct terms_id, key_id, width from possible_channels) using (terms_id)
    cross join clock
    cross join (values (-1), (0), (1)) as sides(side)
    group by all
),

spend as (
    select key_id, slot, sqrt(steady_sum(usd)) as spend
    from buckets
    join (select distinct channel_id, key_id from possible_channels) using (channel_id)
    group by key_id, slot
),

timeline as (
    select
        key_id, width,
        activity.steps is null as is_idle,
        coalesce(steps, 0) as step_count,
        coalesce(spend, 0) as level,
        sum(step_count) over (day rows between 10 preceding and 10 following) > 0 as is_near_steps,
        sqrt(step_count) - lag(sqrt(step_count)) over day as steps_change,
        level - lag(level) over day as level_change,
        steady_sum(level * level) over (partition by key_id) as day_usd
    from (select key_id, width, unnest(range(86400 // width)) as slot from keys)
    left join activity using (key_id, slot)
    left join spend using (key_id, slot)
    window day as (partition by key_id order by slot)
),

measured as (
    select
        key_id, width,
        steady_sum(if(is_idle, 0, level * level)) as busy_usd,
        busy_usd / sum(step_count) as usd_a_step,
        -- On a key that is seldom used, a line or two can meet somebody's call by chance.
        count(*) filter (not is_idle and level > 0) < 3 and busy_usd < any_value(day_usd) / 2 as may_be_chance,
        count(*) filter (step_count > 0) as worked,
        count(*) filter (is_idle) as pauses,
        count(*) filter (not is_idle) as busy,
        steady_sum(if(is_idle, level, 0)) / pauses as paused_level,
        steady_sum(if(is_idle, 0, level)) / busy as busy_level,
        round(corr(steps_change, level_change) * sqrt(count(*)), 6) as response
    from timeline
    where is_near_steps
    group by key_id, width
)

select
    key_id,
    usd_a_step,
    case
        when width > 60 then case
            when worked >= 3 and not isnan(response) and response > 3.5 then true
            when pauses >= 0.15 * busy and paused_level >= 0.5 * busy_level then false
        end
        when pauses >= 0.15 * busy and paused_level < 0.03 * busy_level then not may_be_chance or null
        when busy >= 100 and not isnan(response) then response > 5
        when pauses >= 0.15 * busy and paused_level >= 0.5 * busy_level then false
        when pauses >= 0.15 * busy and worked >= 30 then paused_level < 0.25 * busy_level or null
    end as follows_steps
from measured
