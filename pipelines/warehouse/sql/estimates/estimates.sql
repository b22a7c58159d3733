-- A row per attempt, day, model and component whose cost is not billed money, and reason why.
-- Calls with no task are an owner's if every key and scope that they may have used is.
with owned as (
    select claim_id, min(owner_labels) as owner_labels
    from judged_claims as claim
    join logged_payers as payer
        on payer.provider = claim.provider
        and coalesce(list_contains(keys, payer.api_key_id), keys is null and payer.api_key_id is null)
        and coalesce(list_contains(scopes, payer.scope_id), scopes is null and payer.scope_id is null)
    where not has_task
    group by claim_id
    having count(owner_labels) = count(*) and count(distinct owner_labels) = 1 and count(payer.task_id) = 0
)

select
    provider, day, model, component, task_id, attempt, caller_id,
    if(not has_task and len(keys) = 1, keys[1], null) as api_key_id,
    owner_labels,
    if(estimated_value is null, 'unpriced_model', reason) as reason,
    sum(case
        when estimated_value is null then null
        when estimated_share = 1 and rate is not null then attempt_units.units * rate
        when reason = 'logged_fee' then to_usd(round(attempt_units.units * unplaced)::hugeint)
        else round(estimated_value * (attempt_units.units / judged_claims.units), 10)::decimal(38, 12)
    end) as estimated_usd
from attempt_units
join judged_claims using (terms_id, component)
left join owned using (claim_id)
where reason is not null
group by all
union all by name
-- Steps with no counts and no spend to join to. Their cost is unknown, not zero.
select distinct provider, day, model, task_id, attempt, caller_id, 'tokens' as component, 'unknown_usage' as reason
from (
    from step_results where not is_placed
    union all by name
    select *, caller_of(open_activity, model) as caller_id from open_activity where is_model_call and (day is null or is_subscription) and is_among(day, 'target_days')
)
