-- A row per attempt, set of terms and component: the attempt's units in a claim.
with wide as (
    select
        terms_id, task_id, attempt, input, cache_read, cache_write, cache_write_1h, output, web_search,
        -- Where a call gives both its searches and a fee, the fee includes the searches.
        case when tool_fees_usd > 0 then
            to_pico(tool_fees_usd) - coalesce(web_search * to_pico(price.web_search_usd), 0)
        end::bigint as tool_fees
    from attempt_usage
    join call_terms using (terms)
)

select terms_id, component, task_id, attempt, units
from wide
unpivot (units for component in (input, cache_read, cache_write, cache_write_1h, output, web_search, tool_fees))
where units > 0
