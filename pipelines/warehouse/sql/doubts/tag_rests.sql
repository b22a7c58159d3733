-- A row per day and task with a tagged key or scope, with the dollars there that no logged call accounts for.
select provider, day, tagged_task, sum(pico - covered_pico) / 1e12 as rest_usd
from matched_charges
where tagged_task is not null and bill_tag = '' and day in (from target_days)
group by all
