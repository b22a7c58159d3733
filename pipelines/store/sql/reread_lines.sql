insert into reread_lines by name
from new_lines where list_contains($shelves::varchar[], filed_day(day) || ' ' || category(kind, span_id));
