-- The rows of a table, once every lookup has been made.
from query_table($rows)
