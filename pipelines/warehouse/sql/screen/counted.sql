-- A row per whole day's bill, key, hour, tier, model and kind of token, with what the provider counted. Where no usage report
-- counts it, that is the bill's own units, or its dollars over the list price. `usd` is null where those do not tell kinds apart.
-- Only a count that is inferred so has a `rounding_usd`, and `blur_usd` is how far that moves it.
-- Empty without rows in: bill_days where billed_usd is not null
with whole_days as (
    from bill_days
    anti join (from ledger where last_day is not null) as period
        on period.provider = bill_days.provider and bill_days.day between period.day and period.last_day
    where bill_days.day >= $since and billed_usd is not null and covers_until is null and not is_collapsed
),

reported as (
    select *, if(ends_at <= starts_at + interval 1 hour, hour(starts_at), null) as hour, quantity::double as tokens
    from provider_usage
    join model_keys using (provider, day, model)
    where day >= $since and is_token(component)
),

billed as (
    select
        line.* replace (if(quantity is null, coalesce(rounding_usd, 0), null)::double as rounding_usd),
        coalesce(quantity, coalesce(list_usd, line.billed_usd / (1 - discount)) / nullif(rate, 0))::double as tokens
    from (from with_rates('ledger') where day >= $since) as line
    join whole_days using (provider, day)
    where (is_token(component) or component = 'tokens') and line.billed_usd >= 0
        and (provider, day, model_key, component) not in (select provider, day, model_key, unnest([component, 'tokens']) from reported)
),

counts as (
    select
        provider, day, rounding_usd, rounding_usd / nullif(rate, 0) as rounded_tokens, coalesce(api_key_id, scope_id) as key, list_sort(list_distinct([api_key_id, api_key_name, scope_id, scope_name])) as names,
        hour, coalesce(service_tier = 'batch', false) as is_batch, model, kind_of(component) as kind, if(component = 'tokens', null, tokens) as tokens
    from (from reported union all by name from billed)
)

select provider, day, is_batch, key, names, hour, model_key, kind, if(count(tokens) = count(*), steady_sum(tokens * token_usd), null) as usd, max(rounding_usd),
    sqrt(steady_sum((rounded_tokens * token_usd) ** 2)) as blur_usd
from whole_days
left join (from counts join token_values using (provider, day, model, kind)) using (provider, day)
group by all
order by all
