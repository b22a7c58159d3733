-- A row per model and cause that needs no more evidence than the unattributed lines themselves.
-- Empty without rows in: leftovers where cause <> 'unlogged_usage'
with found as (
    select
        provider,
        day,
        cause,
        model,
        to_usd(sum(pico_left)) as unattributed_usd,
        some_of(list_sort(list(distinct coalesce(line_item, component)))) as items,
        coalesce(' on ' || some_of(list_sort(list(distinct payer) filter (payer is not null))), '') as payers
    from leftovers
    where cause not in ('owned', 'unlogged_usage', 'unpriced_model', 'cache_double_count')
    group by provider, day, cause, model
)

select
    provider,
    day,
    cause,
    model,
    unattributed_usd,
    null as impact_usd,
    case cause
        when 'collapsed_grouping' then 'The bill came as one total' || coalesce(' for ' || model || ', with no', ', with no model or') || ' line item'
        when 'no_usage_detail' then 'No usage report counts what was billed as ' || items
        when 'account_charge' then 'The account, and no call, was charged or credited for ' || items
        when 'rounding' then 'The bill rounds each line, and the logs are within a cent of ' || items
        when 'rejected_lines' then 'The logs are short by no more than the day''s rejected lines could have cost'
        else 'Nothing ties ' || items || ' to a model or a product'
    end || payers || '.' as evidence,
    case cause
        when 'collapsed_grouping' then 'Rerun the day. For a console download, export it again grouped by line item.'
        when 'no_usage_detail' then 'Name its owner in [[owners]]. If it is all one task''s, give that its own key or scope, in [[tags]].'
        when 'account_charge' then 'Book it as overhead.'
        when 'rounding' then 'None. An admin key gives unrounded amounts.'
        when 'rejected_lines' then 'Correct the lines listed in rejected_lines, and run again.'
        else 'Look the line up in the ledger table and in the provider''s console.'
    end as action
from found
