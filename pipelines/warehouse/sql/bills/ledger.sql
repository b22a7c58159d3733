-- A row per bill line of the changed days.
from stored_ledger order by day, provider, line_id
