insert into daily_reconciliation by name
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
    'missing' as status,
    coalesce(attributed_usd, 0) as attributed_usd,
    coalesce(unattributed_usd, 0) as unattributed_usd,
    coalesce(estimated_usd, 0) as estimated_usd,
    case
        when accounts is not null
            then 'These calls do not say which account they used: ' || array_to_string(accounts, ' or ') || '. They claim no bill.'
        when provider not in (select unnest($providers::varchar[])) then 'No bill is configured for this provider.'
        when day < $start then 'The day is before `start`.'
        else 'The day has not been pulled.'
    end as problem
from (select provider, day from bills where day in (from target_days))
full join estimated using (provider, day)
left join allocated using (provider, day)
left join disputed_sellers using (provider);

-- A day can become final, or fail a later pull, with no change to its figures.
update daily_reconciliation as reconciled
set
    status = case when bills.billed_usd is null then 'missing' when is_final then 'final' else 'provisional' end,
    billed_usd = bills.billed_usd,
    covers_until = bills.covers_until,
    notes = nullif(array_to_string(bills.notes, ' '), ''),
    problem = if(bills.billed_usd is null, coalesce(bills.problem, reconciled.problem), bills.problem)
from bills
where (bills.provider, bills.day) = (reconciled.provider, reconciled.day);

delete from restatements;
insert into restatements by name from stored_restatements;
