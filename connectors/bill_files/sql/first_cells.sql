-- One row per distinct text in each of these columns of `cells`, with the line on which it first appears.
select min(line) as first_line, name, text
from (select row_number() over () as line, * from cells)
unpivot (text for name in (columns(* exclude (line))))
where list_contains($columns, name)
group by name, text
order by first_line, name;
