-- Each bucket is shared by fitted weight. The low and high figures ask what a task would get if its weight against
-- the others in each bucket were several times too large or too small, and if the fit had chosen the wrong models.
create or replace temp macro reweighed(weight, others) as weight / (weight + greatest(others, 0));

create or replace temp table winnings as
with doubted as (
    select lane_id, scale, greatest(scale, presence ** 2 * max(scale) over (partition by choice_id)) as most_scale
    from scales
    join lanes using (lane_id)
),

scaled as (
    select
        task_id, attempt, channel_id, slot, usd,
        steady_sum(weight * scale) + 1e-15 as fitted,
        steady_sum(weight * most_scale) + 1e-15 as most
    from links
    join doubted using (lane_id)
    where usd > 0
    group by task_id, attempt, channel_id, slot, usd
),

shared as (
    select *, steady_sum(fitted) over bucket as all_fitted, steady_sum(most) over bucket as all_most
    from scaled
    window bucket as (partition by channel_id, slot)
),

won as (
    select
        task_id, attempt, channel_id,
        steady_sum(usd * fitted / all_fitted) as usd,
        0.1 / sqrt(count(*)) as edge_doubt,  -- for a call that was billed in another slot than it seems
        steady_sum(usd * reweighed(fitted / 5, all_most - most)) * (1 - edge_doubt) as low_usd,
        steady_sum(usd * reweighed(most * 5, all_fitted - fitted)) * (1 + edge_doubt) as high_usd
    from shared
    group by task_id, attempt, channel_id
),

-- More than lost calls plausibly cost means that other traffic was there, and then they get the usual cost of a call.
caps as (
    select task_id, attempt, 4 * steady_sum(dearest_usd) as most_usd, steady_sum(typical_usd) as typical_usd
    from steps
    where step_id in (select step_id from step_slots)
    group by all
    having bool_and(profile.is_lost)
),

capped as (
    select
        won.*,
        steady_sum(usd) over (partition by won.task_id, won.attempt) as attempt_usd,
        coalesce(attempt_usd > most_usd, false) as is_capped,
        if(is_capped, typical_usd / attempt_usd, 1) as kept,
        if(is_capped, most_usd / attempt_usd, 1) as kept_at_most
    from won
    left join caps on caps.task_id is not distinct from won.task_id and caps.attempt = won.attempt
),

-- With several keys and nothing to tell them apart, the spend may be somebody else's.
unsure as (
    select distinct channel_id, true as is_unsure
    from access
    join key_verdicts using (key_id)
    where not is_trusted and follows_steps is null and (select count(*) from key_verdicts) > 1
)

select
    task_id, attempt, channel_id,
    least(1, left_usd / (steady_sum(usd * kept) over (partition by channel_id))) as fits,
    usd * kept * fits as won_usd,
    if(is_capped or is_unsure, 0, low_usd * fits) as low_usd,
    least(left_usd, high_usd * kept_at_most) as high_usd
from capped
join channels using (channel_id)
left join unsure using (channel_id)
where usd * kept > 0;

-- Each part gives up the same fraction of what it has left as its channel.
create or replace temp table time_purses as
select
    meter_id as purse_id,
    part_id,
    if(fraction > 1 - 1e-9, pico_left, round(pico_left * fraction)::hugeint) as pico
from open_parts
join (
    select channel_id, steady_sum(won_usd) / any_value(left_usd) as fraction
    from winnings
    join channels using (channel_id)
    group by channel_id
) using (channel_id)
where pico_left > 0;

create or replace temp table time_queues as
select meter_id as purse_id, task_id, attempt, round(won_usd * 1e12)::hugeint + 1 as units
from winnings
join meters using (channel_id);

insert into allocations by name from pay_out('time_purses', 'time_queues', 'timestamp');

update parts_left set pico_left = pico_left - time_purses.pico
from time_purses
where time_purses.part_id = parts_left.part_id;

insert into timestamp_ranges by name
select
    provider, $day as day, task_id, allocated_usd,
    least(allocated_usd, round(low_usd, 9)) as low_usd,
    greatest(allocated_usd, round(high_usd, 9)) as high_usd
from (
    select provider, task_id, sum(allocated_usd) as allocated_usd
    from allocations
    where day = $day and method = 'timestamp'
    group by all
)
join (
    select provider, task_id, steady_sum(low_usd)::decimal(38, 12) as low_usd, steady_sum(high_usd)::decimal(38, 12) as high_usd
    from winnings
    join channels using (channel_id)
    group by all
) using (provider, task_id);

-- A step that found no spend has an unknown cost, unless it was billed across midnight or is not a model call.
insert into step_results by name
with found as (
    select
        *,
        step_id in (select step_id from step_slots) and not is_past_watermark
            or timestamp::time < time '00:01' and (day - 1) in (select day from parts)
            or timestamp::time >= time '23:59' and (day + 1) in (select day from parts) as has_slot
    from (
        select steps.*, coalesce(timestamp >= covers_until, false) as is_past_watermark
        from steps
        left join bills using (provider, day)
    )
    where day = $day
)

select provider, day, model, task_id, attempt, source_file, profile.is_lost, is_placed, count(*) as steps
from (select *, has_slot or not is_model_call and bool_or(has_slot) over (partition by task_id, attempt) as is_placed from found)
group by all;
