-- A row per attempt and channel. Each bucket is shared by fitted weight. The low and high figures ask what a task would get
-- if its weight in each bucket were several times too large or too small, and if the fit had chosen the wrong models.
with doubted as (
    select option_id, scale, greatest(scale, presence ** 2 * max(scale) over (partition by choice_id)) as most_scale
    from scales
    join model_options using (option_id)
),

scaled as (
    select
        task_id, attempt, channel_id, slot, usd,
        steady_sum(weight * scale) + 1e-15 as fitted,
        steady_sum(weight * most_scale) + 1e-15 as most
    from links
    join doubted using (option_id)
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
    having bool_and(terms.is_lost)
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
    from step_channels
    join key_verdicts using (key_id)
    where not is_trusted and follows_steps is null and (select count(*) from key_verdicts) > 1
)

select
    task_id, attempt, channel_id,
    least(1, left_usd / (steady_sum(usd * kept) over (partition by channel_id))) as fits,
    usd * kept * fits as fitted_usd,
    if(is_capped or is_unsure, 0, low_usd * fits) as low_usd,
    least(left_usd, high_usd * kept_at_most) as high_usd
from capped
join channels using (channel_id)
left join unsure using (channel_id)
where usd * kept > 0
