-- A row per model and day whose units were billed at other than the list price less the configured discount.
-- Empty without rows in: matched_charges
with valued as (
    select
        provider, day, model_key, model, charge.pico, rounding, discount, implied_rate,
        -- Logs know the most about a line that they cover: which of its calls were fast, regional or long.
        case
            when logged_share >= 1 - 1e-9 and is_exact and units is not null and logged_value > 0
                -- Prompts that count their cache twice look longer, and so dearer, than they were.
                and (provider, day, model_key) not in (select (provider, day, model_key) from doubled_cache)
                then logged_value / logged_share
            when has_list_amount or implied_rate is not null then list_value
            when not hides_writes then priced_units
        end as list_usd
    from matched_charges as charge
    join bill_days using (provider, day)
    where day in (from target_days) and charge.pico >= 0 and not is_free and list_usd > 0
),

compared as (
    select
        provider, day, discount,
        min(model) as model,
        sum(pico) / 1e12 as billed_usd,
        steady_sum(list_usd) as list_usd,
        steady_sum(rounding) as rounding,
        count(implied_rate) > 0 as is_inferred
    from valued
    group by provider, day, model_key, discount
)

select
    provider,
    day,
    'rate_difference' as cause,
    model,
    0 as unattributed_usd,
    round(abs(billed_usd - list_usd * (1 - discount)), 9)::decimal(38, 12) as impact_usd,
    format(
        if(
            is_inferred,
            '{} was billed at {} for work that seems to come to {} at list price: {:.1f}% {}. The bill has no units, so this rate is inferred from the logs.',
            '{} was billed at {} for units that come to {} at list price: {:.1f}% {}.'
        ),
        coalesce(model, 'Tool use'), usd_text(billed_usd), usd_text(list_usd), abs(billed_usd / list_usd - 1) * 100,
        if(billed_usd < list_usd, 'less', 'more')
    ) as evidence,
    if(
        is_inferred,
        'Add the provider''s token file, which shows the real rate. Until then, tasks carry the inferred one, with a range.',
        'Tasks already carry the billed rate. If it is expected, set the provider''s `discount` or add a [[prices]] entry.'
    ) as action,
    if(not is_inferred and billed_usd / list_usd between 0.001 and 0.999, format('{:g}', round(1 - billed_usd / list_usd, 3)), null) as likely_setting
from compared
where impact_usd > 0.002 * list_usd + 2 * rounding + 1e-6
