-- A row for each log that has outcomes with no timestamp among these lines, with the number of the last.
select log_id, max(source_line) from stored_lines where kind = 'outcome' and timestamp is null group by log_id order by log_id;
