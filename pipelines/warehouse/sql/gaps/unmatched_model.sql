-- A row per billed model that no call claims and logged model that is on no line, where both have the same units.
-- Empty without rows in: matched_charges where logged_share = 0
with billed as (
    select provider, day, model_key, min(model) as billed_model, steady_sum(units) as billed_units, to_usd(sum(pico)) as billed_usd
    from matched_charges
    where day in (from target_days) and model_key is not null and (is_token(component) or component = 'tokens')
    group by provider, day, model_key
    having max(logged_share) = 0
),

logged as (
    select provider, day, min(model) as model, sum(units) as units
    from judged_claims
    anti join matched_charges using (provider, day, model_key)
    where is_token(component) and model is not null
    group by provider, day, model_key
    having min(unplaced) = 1
)

select
    provider,
    day,
    'unmatched_model' as cause,
    model,
    0 as unattributed_usd,
    billed_usd as impact_usd,
    format(
        'The bill has {} tokens of {}, which no log names. The logs have {} of {}, which the bill does not name.',
        counted(billed_units), billed_model, counted(units), model
    ) as evidence,
    format('If they are one model, add {} = {} under [model_aliases].', to_json(model)::varchar, to_json(billed_model)::varchar) as action,
    billed_model as likely_setting
from logged
join billed using (provider, day)
where abs(units - billed_units) <= 0.02 * billed_units
