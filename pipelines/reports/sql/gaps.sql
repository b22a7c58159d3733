-- One row for each of the largest gaps; all of them if $top is null.
select provider, day, cause, model, unattributed_usd, impact_usd, evidence, action
from gaps_between(first_day := $first, last_day := $last)
where ($provider is null or provider = $provider) and ($cause is null or cause = $cause)
order by greatest(abs(unattributed_usd), abs(impact_usd)) desc, day desc, provider, cause, model, evidence
limit $top;
