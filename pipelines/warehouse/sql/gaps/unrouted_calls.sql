-- A row per priced model and day whose calls name no provider, where its id shows no seller either.
-- Empty without rows in: judged_claims where provider is null
select
    null as provider,
    day,
    'missing_bill' as cause,
    model,
    0 as unattributed_usd,
    round(steady_sum(list_value), 9) as impact_usd,
    'Calls to ' || model || ' name no provider, and that id shows none. They claim no bill, and are estimated at list price.'
        as evidence,
    'Set `provider` on the log source, or on each line, to the one that bills them.' as action
from judged_claims
where provider is null and off_bill = 'missing_bill' and component <> 'tool_fees' and rate is not null
    and len($providers::varchar[]) > 0
group by day, model
