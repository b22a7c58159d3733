-- Adds the file in `sheet` to `charges`, one row per day and kind of charge.
-- Of a row that is not chosen, only its service and cost are kept.
create or replace table file_charges as
with described as (
    select
        *,
        coalesce(x_SkuMeterName, SkuMeter, x_UsageType) as meter,
        lower(coalesce(ChargeCategory, 'usage')) = 'usage' as is_usage,
        coalesce(lower(ChargeClass) = 'correction', false) as is_correction,
        lower(concat_ws(' ', ServiceName, x_SkuMeterSubcategory, meter, ChargeDescription)) as words,
        coalesce(case
            when len($services::varchar[]) > 0 then list_bool_or(list_transform(
                $services::varchar[], lambda pattern: lower(coalesce(ServiceName, '')) glob lower(pattern)
            ))
            -- The AI category alone will not do: it holds the disks and machines that train models too.
            else lower(ServiceSubcategory) = 'generative ai'
                or regexp_matches(words, 'bedrock|openai|anthropic|claude|gemini|azure ai services|foundry models|ai foundry')
                or (ServiceCategory ilike 'AI %' or words like 'vertex ai%')
                    and concat_ws(' ', words, ConsumedUnit, PricingUnit) ilike '%token%'
                or words like 'vertex ai%' and not is_usage
        end, false) as is_chosen
    from sheet
)

select
    $file as file,
    coalesce(BillingAccountId, '') as account,
    -- Google's periods start at midnight in California.
    date_trunc('day', coalesce(BillingPeriodStart, date_trunc('month', ChargePeriodStart)) + interval 12 hours)::date as period,
    ChargePeriodStart::date as day,
    greatest(day, (ChargePeriodEnd - interval 1 microsecond)::date) as last_day,
    is_usage,
    is_correction,
    upper(BillingCurrency) as currency,
    coalesce(ServiceName, '') as service,
    if(is_chosen, {
        category: ChargeCategory, description: ChargeDescription, meter: meter, meter_group: x_SkuMeterSubcategory,
        details: SkuPriceDetails, tags: Tags, scope_id: SubAccountId, scope_name: SubAccountName,
        key: coalesce(CredentialId, ResourceId), consumed_unit: ConsumedUnit, pricing_unit: PricingUnit,
        is_unused: coalesce(lower(CommitmentDiscountStatus) = 'unused', false),
        is_prepaid: is_usage and BilledCost = 0 and coalesce(EffectiveCost, 0) <> 0
    }, null) as detail,
    max(coalesce(ChargePeriodEnd::timestamp, day + interval 1 day)) as ends_at,
    max(BillingPeriodEnd::timestamp) as period_ends_at,
    count(*) as rows,
    sum(BilledCost) as billed,
    sum(EffectiveCost) as effective,
    if(count(ListCost) = count(*), sum(ListCost), null) as listed,
    if(count(ConsumedQuantity) = count(*), sum(ConsumedQuantity), null) as consumed,
    if(count(PricingQuantity) = count(*), sum(PricingQuantity), null) as priced,
    -- What stays the same when a charge is exported again.
    list(hash(
        SubAccountId, ChargePeriodStart, ServiceName, ResourceId, coalesce(SkuId, meter, ChargeDescription), is_correction
    )) as fingerprints
from described
group by all;

create table if not exists charges as from file_charges limit 0;

insert into charges from file_charges;
