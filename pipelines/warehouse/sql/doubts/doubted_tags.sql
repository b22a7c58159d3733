-- A row per tagged charge and reason that its task may have been left too much or too little of it.
-- Empty without rows in: matched_charges where tagged_task is not null
with keyless as (
    select charge_id, sum(claim_amounts.pico) as keyless_pico, max(unplaced) as unplaced
    from claim_amounts
    join matched_claims using (claim_id)
    where has_task and not for_tag and (keys is null or has_unlisted_keys) and claim_amounts.day in (from target_days)
    group by charge_id
),

by_model as (
    select
        provider, day, model_key, component,
        coalesce(sum(keyless_pico) filter (tagged_task is null), 0) as elsewhere_pico,
        min(logged_share) >= 0.99 and max(unplaced) <= 0.01 as is_met,
        -- Then the logs' clock is off, or the calls are not where they were put, so hours rule out no key.
        bool_or(charge_id in (from idle_charges)) as is_untimely
    from keyless
    join matched_charges using (charge_id)
    group by all
),

spilt_claims as (select claim_id from claim_amounts where for_tag group by claim_id having steady_sum(taken) < 0.99)

-- Other tasks' calls that name no key fill the untagged keys first. Unless they then equal the keys that they were put
-- on, more or fewer of them may be on the tagged one, if it was busy in their hours.
select
    provider, day, tagged_task as task_id,
    least(pico - covered_pico, elsewhere_pico) / 1e12 as less_usd,
    coalesce(keyless_pico, 0) / 1e12 as more_usd
from matched_charges
join by_model using (provider, day, model_key, component)
left join keyless using (charge_id)
where tagged_task is not null and bill_tag = '' and not is_met
    and (keyless_pico > 0 or is_untimely or charge_id not in (from idle_charges))
union all
-- The task's own such calls go to its tag first. Unless they equal it, they may be what a key that was busy then still lacks.
select provider, day, charge.tagged_task, 0, least(sum(claim_amounts.pico), any_value(lacking_pico)) / 1e12
from claim_amounts
join matched_charges as charge using (charge_id, day)
semi join (from matched_claims where has_task and keys is null) using (claim_id)
join (
    select provider, day, model_key, component, sum(pico - covered_pico) as lacking_pico
    from matched_charges
    where tagged_task is null and (covered_pico > 0 or charge_id not in (from idle_charges))
    group by all
) using (provider, day, model_key, component)
where for_tag and bill_tag = '' and day in (from target_days)
    -- To fill a line is not to equal it, if the calls spill over or other tasks' make up the rest.
    and (logged_share < 0.99 or claim_id in (from spilt_claims) or charge_id in (select charge_id from keyless))
group by provider, day, charge.tagged_task, charge_id
union all
-- What other tasks' calls took is itself in doubt.
select provider, day, tagged_task, least(charge.pico - covered_pico, taken_pico * (most_factor - 1)) / 1e12, taken_pico * (1 - least_factor) / 1e12
from (select charge_id, sum(pico) as taken_pico from claim_amounts where not for_tag group by all)
join doubted_charges using (charge_id)
join matched_charges as charge using (charge_id)
where tagged_task is not null and doubt <> 'rounded_bill'
union all
-- Other tasks' steps that name no key, or found no spend, may be on the tagged key, at up to $25 each.
select tag.provider, tag.day, tagged_task, least(any_value(rest_usd), 25 * sum(steps)), 0
from tag_rests as tag
join (select provider, day, sum(steps) as steps from step_results where (names_no_key or not is_placed) and task_id is not null group by all) as step
    on step.day = tag.day and agree(step.provider, tag.provider)
group by tag.provider, tag.day, tagged_task
