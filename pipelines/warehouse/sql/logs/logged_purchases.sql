-- A row per kind of purchase in the batch, for it to be priced, with how many lines have token counts and how many lack them.
select provider, day, model, service_tier, speed, inference_geo, count(input_tokens) as calls, count(*) - calls as steps
from distinct_lines
where kind in ('call', 'activity')
group by provider, day, model, service_tier, speed, inference_geo
