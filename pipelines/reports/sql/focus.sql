-- Allocated costs as FOCUS 1.2: one row per bill line, task, method and set of tags.
set variable first = $first::date;
set variable last = $last::date;
create temp table sellers as select unnest($providers::varchar[]) as provider, unnest($sellers::varchar[]) as seller;
create temp table invoices as
select unnest($invoices::struct(provider varchar, month varchar, invoice_id varchar)[], recursive := true);

create temp macro portion(amount, share) as if(share = 1, amount, (amount::double * share)::decimal(38, 12));
create temp macro part_of(amount, before, upto) as portion(amount, upto) - portion(amount, before);

-- Merging drops the keys that are null.
create temp macro tags_of(part, outcome) as nullif(json_merge_patch(to_json(coalesce(part.labels, map {})), json_object(
    'task_id', part.task_id, 'role', part.role, 'variant', part.variant, 'run_id', part.run_id, 'outcome', outcome, 'release', part.release
))::varchar, '{}');

create temp view focus as
with tagged as (
    select provider, day, task_id, attempt, caller_id, billed_model, workspace, api_key, role, tags_of(spend, outcome) as tags
    from spend
    join (select task_id, outcome from task_costs) using (task_id)
    where is_between(day, getvariable('first'), getvariable('last'))
),

parts as (
    select paid.provider, paid.day, line_id, paid.task_id, method, cause, api_key_id, role, tags, sum(allocated_usd) as usd
    from allocations as paid
    left join tagged
        on (tagged.provider, tagged.day, tagged.task_id) = (paid.provider, paid.day, paid.task_id)
        and tagged.attempt is not distinct from paid.attempt and tagged.caller_id is not distinct from paid.caller_id
        and tagged.billed_model is not distinct from paid.model
        and tagged.workspace is not distinct from paid.workspace and tagged.api_key is not distinct from paid.api_key
    where paid.task_id is not null and is_between(paid.day, getvariable('first'), getvariable('last'))
    group by all
    union all
    select provider, day, line_id, task_id, 'none', cause, api_key_id, role, tags_of(unplaced, null) as tags, sum(allocated_usd)
    from unplaced_between(first_day := getvariable('first'), last_day := getvariable('last')) as unplaced
    group by all
),

counts as (
    select
        provider, day, component, model, scope_id, api_key_id, service_tier, speed, inference_geo, context_window,
        sum(quantity) as units
    from provider_usage
    where is_between(day, getvariable('first'), getvariable('last'))
    group by all
),

-- The usage report's units for each line. Lines that are finer than that report share a count by their amounts.
counted as (
    select provider, day, line_id, sum(units) as counted_units
    from (
        select
            line.provider, line.day, line.line_id,
            portion(count.units, billed_usd::double / sum(billed_usd) over (partition by count)::double) as units
        from ledger as line
        join counts as count
            on (count.provider, count.day, count.component) = (line.provider, line.day, line.component)
            and count.model is not distinct from line.model
            and agree(count.scope_id, line.scope_id) and agree(count.api_key_id, line.api_key_id)
            and agree(count.service_tier, line.service_tier) and agree(count.speed, line.speed)
            and agree(count.inference_geo, line.inference_geo) and agree(count.context_window, line.context_window)
        where billed_usd > 0
    )
    group by all
),

-- A line's units and list cost are split as its dollars were. Running shares leave no remainder.
shares as (
    select
        *,
        coalesce(sum(usd) over so_far / nullif(sum(usd) over line, 0), 1) as upto,
        coalesce((sum(usd) over so_far - usd) / nullif(sum(usd) over line, 0), (row_number() over so_far > 1)::int) as before
    from parts
    window
        line as (partition by provider, day, line_id),
        so_far as (line order by task_id, method, cause, api_key_id, tags rows unbounded preceding)
)

select
    usd as BilledCost,
    provider as BillingAccountId,
    provider as BillingAccountName,
    'USD' as BillingCurrency,
    (date_trunc('month', day) + interval 1 month)::timestamptz as BillingPeriodEnd,
    date_trunc('month', day)::timestamptz as BillingPeriodStart,
    case
        when component <> 'account_charge' then 'Usage'
        when regexp_matches(line_item, '\b(tax|vat|gst)\b', 'i') then 'Tax'
        when billed_usd < 0 then 'Credit'
        else 'Adjustment'
    end as ChargeCategory,
    if(component = 'account_charge' and line_item like 'Correction%', 'Correction', null) as ChargeClass,
    coalesce(line_item, concat_ws(' ', ledger.model, component)) as ChargeDescription,
    if(ChargeCategory = 'Usage', 'Usage-Based', 'One-Time') as ChargeFrequency,
    (coalesce(last_day, day) + 1)::timestamptz as ChargePeriodEnd,
    day::timestamptz as ChargePeriodStart,
    -- FOCUS wants a quantity on all usage. Where nobody counted any, the one true measure is the dollars.
    if(ChargeCategory = 'Usage', coalesce(part_of(coalesce(quantity, counted_units), before, upto), usd), null) as ConsumedQuantity,
    case
        when ConsumedQuantity is null then null
        when coalesce(quantity, counted_units) is null then 'US Dollars'
        when regexp_matches(component, '^(input|cache_|output|tokens)') then 'Tokens'
        when component in ('web_search', 'file_search') then 'Requests'
        else 'Units'
    end as ConsumedUnit,
    usd as ContractedCost,
    usd as EffectiveCost,
    invoice_id as InvoiceId,
    coalesce(seller, provider) as InvoiceIssuerName,
    if(list_usd is null or list_usd = billed_usd, usd, part_of(list_usd, before, upto)) as ListCost,
    ConsumedQuantity as PricingQuantity,
    ConsumedUnit as PricingUnit,
    InvoiceIssuerName as ProviderName,
    InvoiceIssuerName as PublisherName,
    'AI and Machine Learning' as ServiceCategory,
    InvoiceIssuerName as ServiceName,
    'Generative AI' as ServiceSubcategory,
    coalesce(scope_id, scope_name) as SubAccountId,
    coalesce(scope_name, scope_id) as SubAccountName,
    tags as Tags,
    task_id as x_TaskId,
    role as x_Role,
    ledger.model as x_Model,
    component as x_Component,
    shares.api_key_id as x_ApiKeyId,
    method as x_AllocationMethod,
    cause as x_UnattributedCause,
    status as x_BillStatus,
    certainty::varchar as x_TaskCertainty,
    low_usd as x_TaskLowCost,
    high_usd as x_TaskHighCost,
    nullif(array_to_string(doubts, ' '), '') as x_TaskDoubts
from shares
join ledger using (provider, day, line_id)
join (select provider, day, status from daily_reconciliation) using (provider, day)
left join counted using (provider, day, line_id)
left join sellers using (provider)
left join (select * rename (provider as invoiced) from invoices) on (invoiced, month) = (provider, strftime(day, '%Y-%m'))
left join (select task_id, certainty, low_usd, high_usd, doubts from task_costs) using (task_id)
order by day, provider, line_id, task_id, method, cause, x_ApiKeyId, Tags;
