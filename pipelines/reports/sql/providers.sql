-- Each provider's bill, and how much of it is on tasks. The dollars are null where no day has a bill.
select
    provider,
    count(billed_usd) as billed_days,
    count(*) filter (status = 'provisional') as provisional_days,
    count(*) filter (status = 'missing') as missing_days,
    sum(billed_usd) as billed_usd,
    sum(attributed_usd) filter (status <> 'missing') as attributed_usd,
    sum(unattributed_usd) filter (status <> 'missing') as unattributed_usd
from daily_reconciliation
group by provider
order by provider;
