-- A row per tagged charge and reason that its task may have been left too much or too little of it. The task has its own
-- logged calls, wherever they were, and the `rest` of its tag. So the doubt is which calls that name no key were on the tag.
-- Empty without rows in: matched_charges where tagged_task is not null
with placed as (
    select
        charge.provider, charge.day, charge.model_key, charge.component, charge_id, amount.pico, for_tag,
        covered_pico >= 0.99 * charge.pico as is_full,
        (keys is null or has_unlisted_keys) and bill_tag = '' as is_keyless, coalesce(claim.tagged_task, '') as team
    from claim_amounts as amount
    join matched_charges as charge using (charge_id)
    join matched_claims as claim using (claim_id)
    where has_task or not is_keyless
    union all
    select provider, day, model_key, component, null, (unplaced * list_value * 1e12)::hugeint, false, false, true, coalesce(tagged_task, '')
    from matched_claims
    where has_task and (keys is null or has_unlisted_keys) and off_bill is null and unplaced > 0.01
),

-- Such calls are settled if they equal the keys that they were put on: all together, or one team's by themselves.
-- A team is a tagged task, or all the others.
loose as (
    from (select *, count(distinct team) over (partition by charge_id) = 1 as is_alone from placed where is_keyless)
    qualify not bool_and(is_full) over (partition by provider, day, model_key)
        and not bool_and(is_full and is_alone) over (partition by provider, day, model_key, team)
),

rests as (
    select
        provider, day, model_key, component, tagged_task,
        coalesce(own_pico, 0) as own_pico,
        coalesce(others_pico, 0) as others_pico,
        coalesce(all_pico - coalesce(own_pico, 0) - coalesce(others_pico, 0), 0) as elsewhere_pico,
        -- Calls that had to be put on an idle key have a wrong clock, or are not there. Then hours rule out no key.
        if(charge_id not in (from idle_charges) or is_untimely, greatest(0, pico - coalesce(placed_pico, 0)), 0) as rest_pico
    from matched_charges
    join (
        select provider, day, model_key, component, sum(pico) as all_pico, bool_or(charge_id in (from idle_charges)) as is_untimely
        from loose
        group by all
    ) using (provider, day, model_key, component)
    left join (select charge_id, sum(pico) as placed_pico from placed group by all) using (charge_id)
    left join (
        select charge_id, sum(pico) filter (for_tag) as own_pico, sum(pico) filter (not for_tag) as others_pico from loose group by all
    ) using (charge_id)
    where bill_tag = '' and day in (from target_days)
)

-- Calls from elsewhere may fill the rest. Those on the tag may leave it: the task's own for untagged keys, or one other tag.
select
    provider, day, tagged_task as task_id,
    least(rest_pico, elsewhere_pico) / 1e12 as less_usd,
    (others_pico + least(own_pico, room_pico)) / 1e12 as more_usd
from (
    select
        *,
        coalesce(sum(if(tagged_task is null, rest_pico, 0)) over others + max(if(tagged_task is null, 0, rest_pico)) over others, 0) as room_pico
    from rests
    window others as (
        partition by provider, day, model_key, component rows between unbounded preceding and unbounded following exclude current row
    )
)
where tagged_task is not null
union all
-- What other tasks' calls took is itself in doubt.
select provider, day, tagged_task, least(charge.pico - covered_pico, taken_pico * (most_factor - 1)) / 1e12, taken_pico * (1 - least_factor) / 1e12
from (select charge_id, sum(pico) as taken_pico from claim_amounts where not for_tag group by all)
join doubted_charges using (charge_id)
join matched_charges as charge using (charge_id)
where tagged_task is not null and doubt <> 'rounded_bill'
union all
-- Other tasks' steps that name no key, or found no spend, may be on the tagged key.
select tag.provider, tag.day, tagged_task, least(any_value(rest_usd), dearest_step() * sum(steps)), 0
from tag_rests as tag
join (select provider, day, sum(steps) as steps from step_results where (names_no_key or not is_placed) and task_id is not null group by all) as step
    on step.day = tag.day and agree(step.provider, tag.provider)
group by tag.provider, tag.day, tagged_task
union all
-- And the task's own may be on an untagged key that has dollars left.
select provider, day, tagged_task, 0, least(left_usd, usual_step_limit() * steps)
from tag_rests
join (
    select provider, day, sum(pico - covered_pico) / 1e12 as left_usd from matched_charges where tagged_task is null and is_token(component) group by all
) using (provider, day)
join (
    select day, task_id as tagged_task, count(*) as steps
    from open_activity
    where is_model_call and coalesce(api_key_id, scope_id, source_keys, source_scopes) is null and day in (from target_days)
    group by all
) using (day, tagged_task)
