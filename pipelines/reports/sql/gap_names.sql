select coalesce(list(distinct provider) filter (provider is not null), []) as provider, coalesce(list(distinct cause), []) as cause
from coverage_gaps;
