-- One row per request in `distinct_requests` (openrouter_once.sql) on $day.
select generation_id, model, api_key_name, cost_total, cost_web_search, prompt + output, byok_usd > 0
from distinct_requests
where day = $day;
