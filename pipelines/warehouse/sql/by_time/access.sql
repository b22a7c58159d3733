-- Which channels each kind of step may claim.
create or replace temp table step_profiles as
select row_number() over (order by profile) as profile_id, profile from (select distinct profile from steps);

create or replace temp table timed_steps as
select step_id, profile_id, task_id, attempt, reply_size, history_size, timestamp, second + shift as second
from steps
join step_profiles using (profile)
cross join clock;

create or replace temp table access as
with candidates as (
    select
        profile_id,
        channel.*,
        profile.is_lost,
        is_named(profile.keys, api_key_id, api_key_name) as names_key,
        is_named(profile.scopes, scope_id, scope_name) as names_scope,
        names_key or names_scope as is_declared
    from step_profiles
    join channels as channel on agree(channel.provider, profile.provider) and agree(channel.model_key, profile.model_key)
    window own as (partition by profile_id, channel.provider)
    -- Console downloads name keys and scopes where logs give their ids. What cannot be compared does not rule out.
    qualify (profile.keys is null or names_key or api_key_id is null or api_key_id = api_key_name and not bool_or(names_key) over own)
        and (profile.scopes is null or names_scope or scope_id is null or scope_id = scope_name and not bool_or(names_scope) over own)
)

select
    profile_id, channel_id, width, is_declared or is_lost as is_trusted,
    dense_rank() over (order by provider, api_key_id, scope_id, width) as key_id
from candidates
-- A lost call was made with the keys of the calls around it.
qualify is_declared or not is_lost or is_logged_key
    or not bool_or(is_logged_key) over (partition by profile_id, provider);

-- Where no key is declared, one whose traffic goes on regardless of the steps is somebody else's. The sign is spend
-- in the pauses between steps, or spend that does not rise and fall with them (`response`, in standard errors).
create or replace temp table key_verdicts as
with keys as (select distinct key_id, width from access where not is_trusted),

activity as (
    select key_id, floor((second + side * if(is_fitted, 20, 60)) / width)::int as slot, count(*) filter (side = 0) as steps
    from timed_steps
    join (select distinct profile_id, key_id, width from access where not is_trusted) using (profile_id)
    cross join clock
    cross join (values (-1), (0), (1)) as sides(side)
    group by all
),

spend as (
    select key_id, slot, sqrt(steady_sum(usd)) as spend
    from buckets
    join (select distinct channel_id, key_id from access) using (channel_id)
    group by key_id, slot
),

timeline as (
    select
        key_id,
        activity.steps is null as is_idle,
        coalesce(steps, 0) as step_count,
        coalesce(spend, 0) as level,
        sum(step_count) over (day rows between 10 preceding and 10 following) > 0 as is_near_steps,
        sqrt(step_count) - lag(sqrt(step_count)) over day as steps_change,
        level - lag(level) over day as level_change
    from (select key_id, unnest(range(86400 // width)) as slot from keys)
    left join activity using (key_id, slot)
    left join spend using (key_id, slot)
    window day as (partition by key_id order by slot)
),

measured as (
    select
        key_id,
        count(*) filter (is_idle) as pauses,
        count(*) filter (not is_idle) as busy,
        steady_sum(if(is_idle, level, 0)) / pauses as paused_level,
        steady_sum(if(is_idle, 0, level)) / busy as busy_level,
        round(corr(steps_change, level_change) * sqrt(count(*)), 6) as response
    from timeline
    where is_near_steps
    group by key_id
)

select
    key_id,
    case
        when pauses >= 0.15 * busy and paused_level < 0.03 * busy_level then true
        when busy >= 100 and not isnan(response) then response > 5
        when pauses >= 0.15 * busy and pauses > 0 then paused_level < 0.5 * busy_level
    end as follows_steps
from measured;

delete from access where not is_trusted and key_id in (select key_id from key_verdicts where not follows_steps);
