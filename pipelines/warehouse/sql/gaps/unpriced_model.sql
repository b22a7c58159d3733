-- A row per model and day with logged calls and no list price. Where the bill has units they are still reconciled, by those.
-- Empty without rows in: judged_claims where rate is null or reason = 'unpriced_model'; leftovers where cause = 'unpriced_model'
with unpriced as (
    select
        provider,
        day,
        model_key,
        min(model) as model,
        some_of(list_sort(list(distinct component))) as components,
        sum(units) as units,
        bool_or(reason is not null) as has_unknown_cost
    from judged_claims
    where rate is null or reason = 'unpriced_model'
    group by provider, day, model_key
),

unplaced as (
    select provider, day, model_key, min(model) as billed_model, to_usd(sum(pico_left)) as unattributed_usd
    from leftovers
    where cause = 'unpriced_model'
    group by provider, day, model_key
)

select
    provider,
    day,
    'unpriced_model' as cause,
    coalesce(model, billed_model) as model,
    coalesce(unattributed_usd, 0) as unattributed_usd,
    null as impact_usd,
    concat(
        'There is no list price for ', coalesce(model, billed_model, 'calls that name no model'),
        ' (' || counted(units) || ' logged units of ' || components || ')', '. ',
        if(has_unknown_cost is false, 'The bill is split by units instead.', 'The cost of these calls is unknown.')
    ) as evidence,
    'Add a [[prices]] entry for the model, or upgrade genai-prices.' as action
from unpriced
full join unplaced using (provider, day, model_key)
