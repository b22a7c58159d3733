-- A row for each log that has a call, a step or an outcome among these lines.
select distinct log_id from stored_lines where kind in ('call', 'activity', 'outcome');
