-- A row per bucket of time and thing that a provider counted on the changed days.
from stored_usage order by day, provider, starts_at
