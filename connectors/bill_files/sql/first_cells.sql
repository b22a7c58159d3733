-- The line on which each text in these columns first appears.
select $header_line + min(line) as first_line, name, text
from (select row_number() over () as line, * from cells)
unpivot (text for name in (columns(* exclude (line))))
where list_contains($columns, name)
group by name, text
order by first_line, name;
