-- A row for each line that a query cannot take as it is: it is no JSON object, or may hold a number of over 64 bits.
select source_line
from input_lines
where case
    when try(json_type(text)) = 'OBJECT' then regexp_matches(text, '[:,\[]\s*-?\d{19}')
    else not regexp_full_match(text, '\s*')
end
order by source_line
