-- All providers together, and then each.
from bill_totals(first_day := $first, last_day := $last) order by provider nulls first;
