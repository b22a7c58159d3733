-- A row per charge with dollars that no method placed, and their cause.
-- Empty without rows in: untagged_charges where pico_left <> 0
with days as (
    select provider, day, bool_or(is_counted) as has_usage_report from matched_charges group by all
),

named as (
    select
        charge.*,
        coalesce(
            if(api_key_id = many_keys(), 'many keys', null),
            'key ' || nullif(coalesce(api_key_name, api_key_id), 'no key') || if(api_key_id <> api_key_name, ' (' || api_key_id || ')', ''),
            'scope ' || coalesce(scope_name, scope_id)
        ) as payer,
        case
            when owner_labels is not null then 'owned'
            when component = 'total' then 'collapsed_grouping'
            when component = 'account_charge' or pico < 0 and units is null then 'account_charge'
            when abs(pico_left) <= 2 * rounding * 1e12 and logged_share > 0 then 'rounding'
            when units is null and logged_share = 0 and has_unmeasured_claim then 'unpriced_model'
            when starts_with(component, 'cache_') and (provider, day, model_key) in (
                select (provider, day, model_key) from doubled_cache where leaves_cache_lines
            ) then 'cache_double_count'
            when is_counted or logged_share > 0 or component = 'tokens' then 'unlogged_usage'
            when component = 'other' or component in ('file_search', 'code_execution') then 'no_usage_detail'
            when model_key is null and not is_tool(component) then 'unexplained'
            when units is null and (has_usage_report or is_from_api) then 'no_usage_detail'
            else 'unlogged_usage'
        end as cause
    from untagged_charges as charge
    join days using (provider, day)
    join bill_days using (provider, day)
    where pico_left <> 0
),

-- Rejected lines account for a shortfall in traffic that is otherwise logged, if so few calls could cost that much.
spoiled_days as (
    select day
    from (select day, sum(pico_left) as short from named where cause = 'unlogged_usage' and logged_share > 0 group by day)
    join (select day, count(*) as rejected from rejected_lines group by day) using (day)
    join calls using (day)
    group by day, short, rejected
    having to_usd(short) <= rejected * max(list_usd)
)

select * replace (
    if(cause = 'unlogged_usage' and logged_share > 0 and day in (from spoiled_days), 'rejected_lines', cause) as cause
)
from named
