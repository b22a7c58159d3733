-- One row, listing the providers and the causes that have gaps.
select coalesce(list(distinct provider) filter (provider is not null), []) as provider, coalesce(list(distinct cause), []) as cause
from gaps_between();
