-- A row per task of `never_hit`, with what the cache_misses lever would save on it.
select task_id, round(steady_sum(steady_usd) + greatest(0, steady_sum(long_lived_usd)), 6)::decimal(38, 12) as saved_usd
from call_waste('never_hit', getvariable('since_day'), getvariable('until_day'))
where is_judged and is_sure
group by task_id
