-- A row per whole day's bill, key, hour, model and kind of token, with what the provider counted. Where no usage report
-- counts it, that is the bill's own units, or its dollars over the list price. `usd` is null where those do not tell kinds apart.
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
        line.*,
        quantity is null as is_inferred,
        coalesce(quantity, coalesce(list_usd, line.billed_usd / (1 - discount)) / nullif(rate, 0))::double as tokens
    from (from with_rates('ledger') where day >= $since) as line
    join whole_days using (provider, day)
    where (is_token(component) or component = 'tokens') and line.billed_usd >= 0
        and (provider, day, model_key, component) not in (select provider, day, model_key, unnest([component, 'tokens']) from reported)
),

counts as (
    select provider, day, is_inferred, coalesce(api_key_id, scope_id) as key, hour, model, kind_of(component) as kind, if(component = 'tokens', null, tokens) as tokens
    from (from reported union all by name from billed)
)

select provider, day, key, hour, model_key, kind, if(count(tokens) = count(*), steady_sum(tokens * token_usd), null) as usd, bool_or(is_inferred)
from whole_days
left join (from counts join token_values using (provider, day, model, kind)) using (provider, day)
group by all
order by all
