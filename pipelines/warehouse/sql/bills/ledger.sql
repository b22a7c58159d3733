-- A row per bill line of the changed days. Tokens that a usage report counts as free get a line of $0, for their calls
-- to claim, unless the bill's own lines already hold them.
with unlisted as (
    select provider, day, model, component
    from (select provider, day, model, component, sum(quantity) as counted from stored_usage group by all having bool_or(is_free_tier(service_tier)))
    left join (
        select provider, day, model, component, sum(quantity) as billed, bool_or(is_free_tier(service_tier)) as has_free_line
        from stored_ledger
        group by all
    ) using (provider, day, model, component)
    where not coalesce(has_free_line or billed >= counted, false)
),

free as (
    select * exclude (starts_at, ends_at, quantity, requests), sum(quantity) as quantity
    from stored_usage
    semi join unlisted using (provider, day, model, component)
    semi join (from bill_days where billed_usd is not null and not is_collapsed) using (provider, day)
    where is_free_tier(service_tier)
    group by all
)

from stored_ledger
union all by name
select
    free.*,
    coalesce(last_line, 0) + row_number() over (partition by provider, day order by free) as line_id,
    'free tokens' as line_item,
    0 as billed_usd
from free
left join (select provider, day, max(line_id) as last_line from stored_ledger group by all) using (provider, day)
order by day, provider, line_id
