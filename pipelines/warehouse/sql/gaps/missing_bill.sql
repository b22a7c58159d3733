-- A row per day with no bill, or with logged calls after the last moment that its bill covers.
-- Empty without rows in: daily_reconciliation where status = 'missing'; judged_claims where off_bill = 'past_watermark'
with late as (
    select provider, day, steady_sum(list_value) as list_value
    from judged_claims
    where off_bill = 'past_watermark' and component <> 'tool_fees'
    group by all
)

select
    provider,
    day,
    'missing_bill' as cause,
    null as model,
    0 as unattributed_usd,
    if(status = 'missing', nullif(estimated_usd, 0), late.list_value) as impact_usd,
    if(status = 'missing', problem, 'The bill stops at ' || strftime(covers_until, '%H:%M UTC.'))
        || if(estimated_usd > 0, ' Logged calls are estimated at list price.', '') as evidence,
    case
        when accounts is not null
            then 'Set `provider` on the log source, or on each line, to "' || array_to_string(accounts, '" or "') || '".'
        when provider not in (select unnest($providers::varchar[]))
            then 'Add the provider to the config, or set `provider` on the log source to the one that bills it.'
        when day < $start then 'Move `start` back to bring in this day''s bill.'
        else 'Run the day again once the provider has it. For console downloads, add a file that covers it.'
    end as action
from daily_reconciliation
left join late using (provider, day)
left join disputed_sellers using (provider)
where day in (from target_days) and (status = 'missing' or late.provider is not null)
