-- Bill lines of the days just reconciled whose dollars for calls with no task are not all in `untagged_spend`.
-- Statements and exports take them from there.
select provider, day, line_id, sum(usd) as missing_usd
from (
    select provider, day, line_id, allocated_usd as usd from allocations where task_id is null and caller_id is not null
    union all
    select provider, day, line_id, -reconciled_usd from untagged_spend
)
where day in (from target_days)
group by all
having missing_usd <> 0;
