-- Makes `distinct_requests`: one row per request, however many downloads have it. Without an id, equal rows in one
-- file are separate requests. Returns each file's first and last day, and the day of its last row.
create table distinct_requests as
with numbered as (
    select
        *,
        (created_at, model_permaslug, cost_total, tokens_prompt, tokens_completion) as likeness,
        row_number() over (partition by file, likeness order by generation_id) as copy
    from requests
),

identified as (
    from numbered
    where generation_id is not null
    qualify row_number() over (partition by generation_id order by cost_total desc, file desc, created_at) = 1
),

unidentified as (
    from numbered
    anti join identified using (likeness, copy)
    where generation_id is null
    qualify row_number() over (partition by likeness, copy order by file desc) = 1
)

select
    file,
    created_at::date as day,
    date_trunc('minute', created_at::timestamp) as minute,
    generation_id,
    model_permaslug as model,
    api_key_name,
    -- An empty cost is nothing only where there was nothing to charge for.
    coalesce(cost_total, if(byok_usage_inference > 0 or coalesce(tokens_prompt, 0) = 0, 0, null)) as cost_total,
    -- A search's charge is a part of the total.
    if(cost_web_search between 0 and cost_total, cost_web_search, 0) as cost_web_search,
    coalesce(byok_usage_inference, 0) as byok_usd,
    coalesce(tokens_cached, 0) as cached,
    greatest(coalesce(tokens_prompt, 0), cached) as prompt,
    coalesce(tokens_completion, 0) as output
from (from identified union all from unidentified)
order by day;

select file, min(created_at::date), max(created_at::date), arg_max(created_at::date, rowid) from requests group by file;
