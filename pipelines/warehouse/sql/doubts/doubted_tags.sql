-- A row per tagged charge of a model that other tasks' calls used without naming a key. Those calls fill the untagged
-- keys first. Unless they then equal the keys that they were put on, more or fewer of them may be on the tagged one.
with keyless as (
    select charge_id, sum(claim_amounts.pico) as keyless_pico
    from claim_amounts
    join matched_claims using (claim_id)
    where has_task and not for_tag and (keys is null or has_unlisted_keys) and claim_amounts.day in (from target_days)
    group by charge_id
),

by_model as (
    select
        provider, day, model_key, component,
        coalesce(sum(keyless_pico) filter (tagged_task is null), 0) as elsewhere_pico,
        min(logged_share) >= 0.99 as is_met
    from keyless
    join matched_charges using (charge_id)
    group by all
),

-- Only logs that spill over several keys are in doubt. Those that fit on one are taken to be that key's.
spilt_days as (
    select provider, day from keyless join matched_charges using (charge_id) group by all having count(distinct api_key_id) > 1
)

select
    provider, day, tagged_task as task_id,
    least(pico - covered_pico, elsewhere_pico) / 1e12 as less_usd,
    coalesce(keyless_pico, 0) / 1e12 as more_usd
from matched_charges
join by_model using (provider, day, model_key, component)
left join keyless using (charge_id)
where tagged_task is not null and bill_tag = '' and not is_met
    and (keyless_pico > 0 or (provider, day) in (from spilt_days))
