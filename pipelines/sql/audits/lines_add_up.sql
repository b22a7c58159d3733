-- Bill lines that their allocations do not come to.
select provider, day, line_id, billed_usd, allocated_usd
from ledger
full join (
    select provider, day, line_id, sum(allocated_usd) as allocated_usd from allocations group by all
) using (provider, day, line_id)
where billed_usd is distinct from allocated_usd;
