-- A row per model and day with usage that the logs or the provider counted, and that the bill does not charge for.
-- Empty without rows in: judged_claims where unplaced > 0; counts anti join line_counts using (count_id)
with logged as (
    select
        provider, day, model_key, model, component,
        off_bill is not null as is_uncharged,
        units * unplaced as logged_units,
        list_value * unplaced as logged_usd
    from judged_claims
    where coalesce(off_bill, 'uncharged_tier') = 'uncharged_tier' and coalesce(reason, '') not in ('collapsed_grouping', 'unpriced_model')
        and unplaced > 1e-9 and component <> 'tool_fees' and not is_under_tag
        and (component <> 'input' or (provider, day, model_key) not in (select (provider, day, model_key) from doubled_cache))
),

counted_only as (
    select
        provider, day, model_key, model, component,
        coalesce(list_contains(uncharged_tiers, service_tier), false) as is_uncharged,
        units as counted_units,
        units * rate as counted_usd
    from counts
    anti join line_counts using (count_id)
    join bill_days using (provider, day)
    where day in (from target_days) and is_token(component) and not is_collapsed and covers_until is null
),

compared as (
    select
        provider, day, model_key, is_uncharged,
        min(model) as model,
        some_of(list_sort(list(distinct component))) as components,
        steady_sum(logged_units) as logged_units,
        greatest(steady_sum(logged_units), steady_sum(counted_units)) as units,
        greatest(steady_sum(logged_usd), steady_sum(counted_usd)) as impact_usd
    from (from logged union all by name from counted_only)
    group by provider, day, model_key, is_uncharged
),

lines as (
    select provider, day, model_key, steady_sum(rounding) as rounding, bool_or(units is null and not has_list_amount) as is_inferred
    from matched_charges
    group by all
),

sources as (
    select provider, day, model, some_of(list_sort(list(distinct source_file))) as files
    from call_groups
    semi join compared using (provider, day, model)
    group by all
)

select
    provider,
    day,
    'unbilled_usage' as cause,
    model,
    0 as unattributed_usd,
    round(impact_usd, 9) as impact_usd,
    concat(
        if(logged_units is null, 'The provider counted ', 'The logs hold '), counted(units), ' units of ', model,
        ' (', components, ') that ', if(is_uncharged, 'are on a tier that this bill never charges', 'are not on the bill'),
        if(logged_units is null, null, '; see ' || files), '.',
        if(is_inferred, ' The bill has no units, so a discount that the config lacks looks the same.', '')
    ) as evidence,
    case
        when is_uncharged then 'These are paid for by commitment, which is invoiced apart. Tasks carry them at list price.'
        when logged_units is null then 'Check for free usage or credits, and run the day again once the bill has caught up.'
        else 'Tasks carry these as estimates, at the billed rate. Give calls on another account a source of their own, with its '
            || '`provider`. Log request_id, so that copies merge. Set `discount` if you have one.'
    end as action
from compared
left join lines using (provider, day, model_key)
left join sources using (provider, day, model)
anti join (from daily_reconciliation where status = 'missing') using (provider, day)
where units >= 1 and coalesce(impact_usd > coalesce(2 * rounding, 0), true)
