-- Provider-days whose ledger, allocations and gaps do not all come to the bill.
with ledgered as (select provider, day, sum(billed_usd) as ledger_usd from ledger group by all),

explained as (select provider, day, sum(unattributed_usd) as gaps_usd from coverage_gaps group by all)

select provider, day, billed_usd, ledger_usd, attributed_usd, unattributed_usd, gaps_usd
from daily_reconciliation
full join ledgered using (provider, day)
left join explained using (provider, day)
where coalesce(billed_usd, 0) <> coalesce(ledger_usd, 0)
    or coalesce(billed_usd, 0) <> attributed_usd + unattributed_usd
    or coalesce(gaps_usd, 0) <> unattributed_usd;
