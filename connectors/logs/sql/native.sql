-- Makes `parsed` from tieout's own format, a row per line. A usage object with counts in it wins over the flat fields.
create or replace temp view parsed as
with opened as (select *, usage_object(usage) as reported from fields),

totalled as (select *, usage_counts(reported) as counts from opened),

unpacked as (select *, coalesce(counts.input_tokens, counts.output_tokens) is not null as has_counts from totalled),

counted as (
    select * replace (
        if(has_counts, counts.input_tokens, number(input_tokens)) as input_tokens,
        if(has_counts, counts.cache_read_tokens, number(cache_read_tokens)) as cache_read_tokens,
        if(has_counts, counts.cache_write_tokens, number(cache_write_tokens)) as cache_write_tokens,
        if(has_counts, counts.cache_write_1h_tokens, number(cache_write_1h_tokens)) as cache_write_1h_tokens,
        if(has_counts, counts.output_tokens, number(output_tokens)) as output_tokens,
        number(coalesce(reported.server_tool_use.web_search_requests, web_search_requests)) as web_search_requests,
        coalesce(reported.service_tier, service_tier) as service_tier,
        coalesce(reported.speed, speed) as speed,
        coalesce(reported.inference_geo, inference_geo) as inference_geo,
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(label(tool), case when starts_with(tool, '{') then try(tool ->> 'name') end) as tool
    )
    from unpacked
),

sorted as (
    select
        *,
        case
            when lower(event) = 'outcome' then 'outcome'
            when tool is not null and coalesce(input_tokens, 0) + coalesce(output_tokens, 0) = 0 then 'tool'
            when coalesce(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens) is not null then 'call'
            when model <> '' then 'call'
            when regexp_matches(action, '(?i)llm|model|chat|completion|generat|infer|prompt')
                then 'call'
            when tool_fees_usd <> '' then 'tool'
            when action <> '' then 'activity'
            when lower(trim(result)) in ('accepted', 'rejected', 'failed') then 'outcome'
            when result <> '' and event is null then 'outcome'
            when event is not null then 'event'
        end as kind
    from counted
)

-- The request id on a tool's line is that of the call which asked for it.
select * replace (if(kind = 'call', request_id, null) as request_id) from sorted;
