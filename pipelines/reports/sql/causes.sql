-- The gaps, added up by cause.
select cause, count(*) as findings, sum(unattributed_usd) as unattributed_usd, sum(impact_usd) as impact_usd
from coverage_gaps
group by cause
order by abs(sum(unattributed_usd)) desc, abs(sum(impact_usd)) desc nulls last, cause;
