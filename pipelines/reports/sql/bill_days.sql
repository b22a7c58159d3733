-- All providers' bills together, one row per day. The dollars are null where none has a bill.
select
    day,
    sum(billed_usd) as billed_usd,
    sum(attributed_usd) filter (status <> 'missing') as attributed_usd,
    sum(owned) as owned_usd,
    sum(unattributed_usd - coalesce(owned, 0)) filter (status <> 'missing') as unattributed_usd,
    bool_or(status = 'missing') as is_missing
from daily_reconciliation
left join (select provider, day, sum(unattributed_usd) as owned from coverage_gaps where cause = 'owned' group by all) using (provider, day)
where is_between(day, $first, $last)
group by day
order by day;
