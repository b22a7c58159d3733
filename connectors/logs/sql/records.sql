-- Makes `records`, all that a source's query can see: a row for each record of one file.
set variable filename = $filename::varchar;

create or replace temp view records as
select text::json::variant as record, getvariable('filename')::varchar as filename, source_line
from input_lines
where case when starts_with(text, '{') then true else not regexp_full_match(text, '\s*') end;
