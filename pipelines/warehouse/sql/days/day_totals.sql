-- A row per provider and day, with where its dollars went: worked out for the target days, and kept for the others.
with allocated as (
    select
        provider,
        day,
        sum(allocated_usd) filter (task_id is not null) as attributed_usd,
        sum(allocated_usd) filter (task_id is null) as unattributed_usd
    from allocations
    where day in (from target_days)
    group by all
),

estimated as (
    select provider, day, sum(estimated_usd) as estimated_usd
    from estimates
    where day in (from target_days) and provider is not null and component <> 'tool_fees' and reason <> 'subscription'
    group by all
)

select
    provider,
    day,
    coalesce(attributed_usd, 0) as attributed_usd,
    coalesce(unattributed_usd, 0) as unattributed_usd,
    coalesce(estimated_usd, 0) as estimated_usd,
    coalesce(is_presumed and estimated.provider is not null, false) as is_belied,
    case
        when is_belied then 'The logs show work after the last row of the download whose name covers this day, so it may have been made '
            || 'too early. Download it again. If it is whole, give these calls the `provider` that billed them, or `subscription`.'
        when accounts is not null
            then 'These calls do not say which account they used: ' || array_to_string(accounts, ' or ') || '. They claim no bill.'
        when provider not in (select unnest($providers::varchar[])) then 'No bill is configured for this provider.'
        when day < $start then 'The day is before `start`.'
        else 'The day has not been pulled.'
    end as problem
from (select provider, day, is_presumed from bill_days where day in (from target_days))
full join estimated using (provider, day)
left join allocated using (provider, day)
left join disputed_sellers using (provider)
union all
select provider, day, attributed_usd, unattributed_usd, estimated_usd, coalesce(is_presumed and status = 'missing', false), problem
from daily_reconciliation
left join (select provider, day, is_presumed from bill_days) using (provider, day)
where day not in (from target_days)
