-- A row per charge: a bill line, or one key's share of it where only the usage report tells keys apart. `pico` is its
-- amount in picodollars, `units` the provider's own count where there is one, and `list_value` its worth at list price.
-- Empty without rows in: ledger
with by_key as (
    select
        provider, day, line_id, scope_id, api_key_id,
        max(scope_name) as scope_name,
        max(api_key_name) as api_key_name,
        steady_sum(units) as units,
        bool_or(starts_with(component, 'cache_write')) as counts_writes,
        bool_or(agree(service_tier, 'batch')) as counts_batches,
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
        counts_batches,
        greatest(1, coalesce(by_key.list_value * 1e10, by_key.units * 1e6))::hugeint as weight
    from (from with_rates('ledger') where day in (from context_days)) as line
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
    row_number() over (order by provider, day, line_id, split.scope_id, split.api_key_id) as charge_id,
    provider, day, line_id, line_item, model, model_key, component, service_tier, speed, inference_geo, context_window,
    split.scope_id, split.scope_name, split.api_key_id, split.api_key_name,
    request_id, last_day, pico, units, rate, top_markup, is_free,
    list_usd is not null as has_list_amount,
    counted_units is not null as is_counted,
    -- A line for tokens of any type, valued by a usage report that may count cache writes as plain input.
    coalesce(component = 'tokens' and list_usd is null and not counts_writes, false) as hides_writes,
    -- What the provider's own units come to at our list prices. The usage report can be finer than the line.
    coalesce(counted_value * (units / counted_units), units * rate) as priced_units,
    coalesce(rounding_usd, 0) * fraction as rounding,
    coalesce(
        list_usd * fraction, units * rate, counted_value, billed_usd * fraction / (1 - discount)
    ) / coalesce(implied_rate, 1) as list_value,
    implied_rate,
    coalesce(is_sure, false) as has_sure_rate,
    -- A download may give no tier, on a day whose counts show that it has no batch.
    coalesce(counts_batches, true) as may_be_batch,
    if(component = 'account_charge', null, coalesce(task_tag, tagged.task_id)) as tagged_task,
    if(component = 'account_charge' or tagged_task is not null, null, owner_labels) as owner_labels,
    -- A line that names its own task covers only that task's calls, whatever its key.
    coalesce(task_tag, '') as bill_tag
from split
join (select provider, day, discount from bill_days) using (provider, day)
left join implied_rates using (provider, day, model_key, component)
left join (select * rename (provider as tagged_provider) from tagged_payers) as tagged
    on tagged_provider = provider
    and (tagged.scope_id, tagged.scope_name, tagged.api_key_id, tagged.api_key_name) is not distinct from
        (split.scope_id, split.scope_name, split.api_key_id, split.api_key_name)
