-- A provider's figures, one row for each of $days. The dollars are null where the bill is missing.
select
    day,
    status,
    billed_usd,
    if(status = 'missing', null, attributed_usd) as attributed_usd,
    if(status = 'missing', null, unattributed_usd) as unattributed_usd,
    round(attributed_usd / nullif(billed_usd, 0), 4) as attributed_share,
    if(status = 'missing', null, coalesce(ledger_rows, 0)) as ledger_rows,
    problem
from daily_reconciliation
left join (select provider, day, count(*) as ledger_rows from ledger group by all) using (provider, day)
where provider = $provider and list_contains($days::date[], day)
order by day;
