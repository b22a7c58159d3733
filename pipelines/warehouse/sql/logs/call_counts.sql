-- A row per call of the batch.
select *, group_of(shared) as group_id, filed_day(shared.day) as day from priced_calls
