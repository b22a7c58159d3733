-- A row per attempt, set of terms and component: the attempt's units in a claim.
with wide as not materialized (
    select
        terms_id, task_id, attempt, caller_id, media_tokens, media_times, input, cache_read, cache_write, cache_write_1h, output, web_search,
        -- Where a call gives both its searches and a fee, the fee includes the searches.
        case when tool_fees_usd > 0 then
            to_pico(tool_fees_usd) - coalesce(web_search * to_pico(price.web_search_usd), 0)
        end::bigint as tool_fees
    from attempt_usage
    join call_terms using (terms)
),

long as not materialized (
    from wide unpivot (units for component in (input, cache_read, cache_write, cache_write_1h, output, web_search, tool_fees))
),

-- Audio and image tokens move from their base component to their own.
with_media as (
    select terms_id, component, task_id, attempt, caller_id, units from long where media_tokens is not null
    union all
    select terms_id, unnest([part['key'], base_of(part['key'])]), task_id, attempt, caller_id, unnest([1, -1]) * media_times * part['value']
    from (select *, unnest(media_parts(media_tokens)) as part from wide where media_tokens is not null)
)

select terms_id, component, task_id, attempt, caller_id, units from long where media_tokens is null and units > 0
union all
select terms_id, component, task_id, attempt, caller_id, sum(units)::bigint from with_media group by all having sum(units) > 0
