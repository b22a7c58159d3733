-- A part is a bill line, or one key's share of it where only the usage report tells keys apart.
-- Each gets the provider's own units where there are any, and its value at list price.
create temp table context_lines as from ledger where day in (from context_days);

create temp table context_usage as
select * exclude (starts_at, ends_at, quantity, requests), sum(quantity)::double as units
from provider_usage
where day in (from context_days)
group by all;

create temp table priced_lines as from with_rates(context_lines);

create temp table counts as
select *, row_number() over () as count_id from with_rates(context_usage);

-- Lines can be finer than the usage report. Then they share a count by the units that their amounts imply.
create temp table line_counts as
with matches as (
    select
        line.provider, line.day, line.line_id,
        count.* exclude (provider, day),
        abs(coalesce(line.quantity::double, line.billed_usd / nullif(line.rate, 0), line.billed_usd::double)) + 1e-9 as weight
    from priced_lines as line
    join bills using (provider, day)
    join counts as count
        on (count.provider, count.day) = (line.provider, line.day)
        and (count.component = line.component or line.component = 'tokens' and is_token(count.component))
        and (count.model_key = line.model_key or is_tool(line.component) and agree(count.model_key, line.model_key))
        and agree(count.scope_id, line.scope_id)
        and agree(count.api_key_id, line.api_key_id)
        and (is_tool(line.component) or agree(count.service_tier, line.service_tier) and agree(count.speed, line.speed))
        and agree(count.inference_geo, line.inference_geo)
        and agree(count.context_window, line.context_window)
    where is_tool(line.component) or not coalesce(list_contains(uncharged_tiers, count.service_tier), false)
    -- A credit has no units of its own where the line that it adjusts states them all.
    qualify line.billed_usd >= 0 or count(line.quantity) over (partition by count_id) = 0 or line.quantity > 0
)

select * replace (units * (weight / total_weight) as units)
from matches
join (select count_id, steady_sum(weight) as total_weight from matches group by count_id) using (count_id);

create temp table parts as
with by_key as (
    select
        provider, day, line_id, scope_id, api_key_id,
        max(scope_name) as scope_name,
        max(api_key_name) as api_key_name,
        steady_sum(units) as units,
        bool_or(starts_with(component, 'cache_write')) as counts_writes,
        if(count(rate) = count(*), steady_sum(units * rate), null) as list_value
    from line_counts
    group by all
),

weighed as (
    select
        line.* replace (
            coalesce(line.scope_id, by_key.scope_id) as scope_id,
            coalesce(line.scope_name, by_key.scope_name) as scope_name,
            coalesce(line.api_key_id, by_key.api_key_id) as api_key_id,
            coalesce(line.api_key_name, by_key.api_key_name) as api_key_name
        ),
        by_key.units as counted_units,
        by_key.list_value as counted_value,
        counts_writes,
        greatest(1, coalesce(by_key.list_value * 1e10, by_key.units * 1e6))::hugeint as weight
    from priced_lines as line
    left join by_key using (provider, day, line_id)
),

split as (
    select
        *,
        weight / sum(weight) over line as fraction,
        share(
            to_pico(billed_usd), weight, sum(weight) over (line order by scope_id, api_key_id rows unbounded preceding),
            sum(weight) over line
        ) as pico,
        case when quantity is null then counted_units when quantity > 0 then quantity * fraction end as units
    from weighed
    window line as (partition by provider, day, line_id)
)

select
    row_number() over (order by provider, day, line_id, split.scope_id, split.api_key_id) as part_id,
    provider, day, line_id, line_item, model, model_key, component, service_tier, speed, inference_geo, context_window,
    split.scope_id, split.scope_name, split.api_key_id, split.api_key_name,
    request_id, last_day, pico, units, rate, top_markup,
    list_usd is not null as has_list_amount,
    counted_units is not null as is_counted,
    -- A line for tokens of any type, valued by a usage report that may count cache writes as plain input.
    coalesce(component = 'tokens' and list_usd is null and not counts_writes, false) as hides_writes,
    -- What the provider's own units come to at our list prices. The usage report can be finer than the line.
    coalesce(counted_value * (units / counted_units), units * rate) as priced_units,
    coalesce(rounding_usd, 0) * fraction as rounding,
    coalesce(
        list_usd * fraction, units * rate, counted_value, billed_usd * fraction / (1 - discount)
    ) as list_value,
    if(component = 'account_charge', null, coalesce(task_tag, tagged.task_id)) as tagged_task,
    -- A line that names its own task covers only that task's calls, whatever its key.
    coalesce(task_tag, '') as own_task
from split
join (select provider, day, discount from bills) using (provider, day)
left join (select * rename (provider as tagged_provider) from tagged) as tagged
    on tagged_provider = provider
    and (tagged.scope_id, tagged.scope_name, tagged.api_key_id, tagged.api_key_name) is not distinct from
        (split.scope_id, split.scope_name, split.api_key_id, split.api_key_name);
