-- A row per task of `maybe_cold` that has a firm miss, with what the cache_misses lever would save on it.
select
    task_id,
    round(
        steady_sum(if(is_sure, steady_usd, 0)) + greatest(0, steady_sum(if(is_sure, long_lived_usd, least(0, long_lived_usd)))), 6
    )::decimal(38, 12) as saved_usd
from call_waste('maybe_cold', getvariable('since_day'), getvariable('until_day'))
where is_judged
group by task_id
having bool_or(is_firm)
