-- A row per time that a changed day's bill came back with another total.
select distinct * from stored_restatements where day in (from changed_days)
