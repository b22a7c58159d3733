-- What no rung took, and why.
create temp table leftovers as
with days as (
    select provider, day, bool_or(is_counted) as has_usage_report from parts group by all
),

named as (
    select
        part.*,
        coalesce(
            'key ' || nullif(coalesce(api_key_name, api_key_id), 'no key') || if(api_key_id <> api_key_name, ' (' || api_key_id || ')', ''),
            'scope ' || coalesce(scope_name, scope_id)
        ) as payer,
        case
            when component = 'total' then 'collapsed_grouping'
            when component = 'account_charge' or pico < 0 and units is null then 'account_charge'
            when abs(pico_left) <= 2 * rounding * 1e12 and by_size > 0 then 'rounding'
            when units is null and by_size = 0 and part_id in (select part_id from edges where size is null)
                then 'unpriced_model'
            when starts_with(component, 'cache_') and (provider, day, model_key) in (
                select (provider, day, model_key) from doubled_cache where leaves_cache_lines
            ) then 'cache_double_count'
            when is_counted or by_size > 0 or component = 'tokens' then 'unlogged_usage'
            when component = 'other' or component in ('file_search', 'code_execution') then 'no_usage_detail'
            when model_key is null and not is_tool(component) then 'unexplained'
            when units is null and (has_usage_report or is_from_api) then 'no_usage_detail'
            else 'unlogged_usage'
        end as cause
    from parts_left as part
    join days using (provider, day)
    join bills using (provider, day)
    where day in (from target_days) and (pico_left <> 0 or pico = 0)
),

-- Rejected lines account for a shortfall in traffic that is otherwise logged, if so few calls could cost that much.
spoiled_days as (
    select day
    from (select day, sum(pico_left) as short from named where cause = 'unlogged_usage' and by_size > 0 group by day)
    join (select day, count(*) as rejected from rejected_lines group by day) using (day)
    join calls using (day)
    group by day, short, rejected
    having to_usd(short) <= rejected * max(list_usd)
)

select * replace (
    if(cause = 'unlogged_usage' and by_size > 0 and day in (from spoiled_days), 'rejected_lines', cause) as cause
)
from named;

insert into allocations by name
select
    provider, day, line_id, api_key_id, model, component,
    'none' as method,
    if(pico_left = 0, null, cause) as cause,
    to_usd(pico_left) as allocated_usd
from leftovers;

delete from leftovers where pico_left = 0;
