-- Makes `marked_lines`: a row for each stored line, with whether an update of its table's row replaces it. Returns a
-- row for each day and category that has such lines.
create or replace temp view marked_lines as
select lines.*, withdrawn.log_id is not null as is_replaced
from lines
left join withdrawn using (log_id, source_line);

select distinct filed_day, category(kind, span_id) from marked_lines where is_replaced;
