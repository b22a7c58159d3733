-- A row per attempt, day, model and component whose cost is not billed money, and reason why.
select
    provider, day, model, component, task_id, attempt,
    if(rate is null, 'unpriced_model', reason) as reason,
    sum(case reason
        when 'not_on_bill' then null
        when 'unpriced_model' then null
        when 'logged_fee' then to_usd(if(unplaced = 1, attempt_units.units, round(attempt_units.units * unplaced)::hugeint))
        else attempt_units.units * rate
    end) as estimated_usd
from attempt_units
join judged_claims using (terms_id, component)
where reason is not null
group by all
union all by name
-- Steps with no counts and no spend to join to. Their cost is unknown, not zero.
select distinct provider, day, model, task_id, attempt, 'tokens' as component, 'unknown_usage' as reason
from (
    from step_results where not is_placed
    union all by name
    from open_activity where is_model_call and (day is null or is_subscription) and filed_day(day) in (from target_days)
)
