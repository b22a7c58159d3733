-- Bill lines of the days just reconciled that their allocations do not come to.
select provider, day, line_id, billed_usd, allocated_usd
from (from ledger where day in (from target_days))
full join (
    select provider, day, line_id, sum(allocated_usd) as allocated_usd
    from allocations
    where day in (from target_days)
    group by all
) using (provider, day, line_id)
where billed_usd is distinct from allocated_usd;
