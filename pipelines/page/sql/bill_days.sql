-- One row per provider and day. Where there is no bill, the only dollars are the logs' estimate.
select
    provider, day, billed_usd, attributed_usd, estimated_usd,
    coalesce(owned, 0) as owned_usd,
    unattributed_usd - owned_usd as unattributed_usd
from daily_reconciliation
left join (select provider, day, sum(unattributed_usd) as owned from coverage_gaps where cause = 'owned' group by all) using (provider, day)
where is_between(day, $first, $last)
order by provider, day;
