-- A row per bill line, with its list price.
from with_rates('ledger')
