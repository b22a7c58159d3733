-- The gaps added up, one row per cause, with the words of its largest finding.
select
    cause,
    count(*) as findings,
    sum(unattributed_usd) as unattributed_usd,
    sum(impact_usd) as impact_usd,
    first(columns(['provider', 'day', 'evidence', 'action'])
        order by greatest(abs(unattributed_usd), abs(impact_usd)) desc, day desc, provider, evidence)
from gaps_between(first_day := $first, last_day := $last)
where ($provider is null or provider = $provider) and ($cause is null or cause = $cause)
group by cause
order by abs(sum(unattributed_usd)) desc, abs(sum(impact_usd)) desc nulls last, cause;
