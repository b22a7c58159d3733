-- A row per model and day whose logged input includes its cached tokens.
-- Empty without rows in: doubled_cache
with unclaimed as (
    select provider, day, model_key, to_usd(sum(pico_left)) as unattributed_usd
    from leftovers
    where cause = 'cache_double_count'
    group by all
)

select
    provider,
    day,
    'cache_double_count' as cause,
    model,
    coalesce(unattributed_usd, 0) as unattributed_usd,
    round(excess_usd, 9) as impact_usd,
    concat(
        'Logged input of ', model, ' exceeds the billed input by ', counted(excess_tokens),
        ' tokens, which is about what was cached', ', in ' || files, '.'
    ) as evidence,
    'Log uncached input as input_tokens and the rest as cache tokens, or log the provider''s usage object as `usage`.' as action
from doubled_cache
left join unclaimed using (provider, day, model_key)
