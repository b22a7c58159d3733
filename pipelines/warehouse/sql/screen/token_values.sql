-- A row per model, day and kind of token, with what one weighs in a tally. All spellings of a model weigh alike.
select
    provider, day, model, model_key, kind,
    coalesce(nullif(min(input_usd) over (partition by provider, day, model_key), 0), 1e-6)::double * weight as token_usd
from (select provider, day, model, model_key, min(input_usd) as input_usd from prices where day >= $since group by all)
cross join (values ('fresh', 1), ('cached', 0.1), ('output', 5)) as kinds(kind, weight)
where model_key is not null and provider in (select provider from bill_days)
