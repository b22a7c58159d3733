-- A row per attempt and channel. Each bucket is shared by fitted weight. The other columns measure the doubt, in dollars:
-- `contested` with other tasks in a slot, `shared` with the background, and `rival` if the fit chose the wrong model.
with doubted as (
    select option_id, scale, greatest(scale, presence ** 2 * max(scale) over (partition by choice_id)) as most_scale
    from scales
    join model_options using (option_id)
),

scaled as (
    select
        task_id, attempt, channel_id, slot, usd, slot_usd,
        steady_sum(weight * scale) + 1e-15 as fitted,
        steady_sum(weight * most_scale) + 1e-15 as most
    from links
    join doubted using (option_id)
    where usd > 0
    group by task_id, attempt, channel_id, slot, usd, slot_usd
),

shared as (
    select
        *,
        steady_sum(fitted) over (partition by channel_id, slot) as all_fitted,
        least(1, fitted / all_fitted) as share
    from scaled
),

won as (
    select
        task_id, attempt, channel_id,
        steady_sum(usd * share) as usd,
        steady_sum(slot_usd) as slots_usd,
        steady_sum(usd * share * (1 - share)) as contested,
        steady_sum((usd * share) ** 2 * (1 - share)) as contested_squares,
        steady_sum((usd * share) ** 2) as squares,
        steady_sum(usd * share * (1 - usd / slot_usd)) as shared,
        steady_sum((usd * share) ** 2 * greatest(0, 1 - usd / slot_usd)) as shared_squares,
        steady_sum(usd * (reweighed(most, all_fitted - fitted) - share)) as rival
    from shared
    group by task_id, attempt, channel_id
),

-- More than lost calls plausibly cost means that other traffic was there, and then they get the usual cost of a call.
-- A whole day has room for much other traffic, so less is plausible where the steps name no key. An action beside
-- counted calls is seldom one of them. The odd call is far dearer than its neighbours, so a range allows any call `dearest_step`.
caps as (
    select
        task_id, attempt,
        4 * steady_sum(dearest_usd) as most_usd,
        if(bool_and(terms.keys is null and terms.scopes is null), 3 * steady_sum(if(is_model_call, typical_usd, 0)), null) as most_of_a_day_usd,
        greatest(steady_sum(if(is_model_call, typical_usd, 0)), 1e-9) as typical_usd,
        greatest(most_usd, dearest_step() * count(*) filter (is_model_call)) as possible_usd
    from steps
    where step_id in (select step_id from step_slots)
    group by all
    having bool_and(terms.is_lost)
),

capped as (
    select
        won.*,
        steady_sum(usd) over (partition by won.task_id, won.attempt) as attempt_usd,
        steady_sum(if(width = 86400, usd, 0)) over (partition by won.task_id, won.attempt) as daily_usd,
        coalesce(attempt_usd > most_usd or daily_usd > most_of_a_day_usd, false) as is_capped,
        if(is_capped, typical_usd / attempt_usd, 1) as kept,
        possible_usd / attempt_usd as kept_at_most
    from won
    join (select channel_id, width from channels) using (channel_id)
    left join caps on caps.task_id is not distinct from won.task_id and caps.attempt = won.attempt
)

select
    capped.*,
    usd * kept * least(1, left_usd / (steady_sum(usd * kept) over (partition by channel_id))) as fitted_usd,
    -- The key is busy and the steps do not show in it, so their times may be wrong, and any of it may be theirs.
    shared > 0.1 * usd and channel_id not in (select channel_id from step_channels where follows_steps) as is_unseen
from capped
join channels using (channel_id)
where usd * kept > 0
