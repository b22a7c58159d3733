-- A row per piece of a charge, by every method.
from request_allocations
union all by name from tag_allocations
union all by name from usage_allocations
union all by name from timestamp_allocations
union all by name from remainder_allocations
