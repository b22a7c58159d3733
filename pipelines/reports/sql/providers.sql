-- The bills' totals: one row for all providers together, and then one for each.
from bill_totals(first_day := $first, last_day := $last) order by provider nulls first;
