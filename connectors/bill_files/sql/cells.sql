-- Makes the macros that tidy and type a bill file's cells.
set timezone = 'UTC';
set enable_progress_bar = false;

set variable blanks = $blanks::varchar[];

create macro unless_blank(text) as if(list_contains(getvariable('blanks'), text), null, text);
create macro tidy(cell) as unless_blank(trim(replace(replace(nfc_normalize(cell::varchar), chr(160), ' '), chr(9), ' ')));

-- Cells as providers write them. Any other stops the scan, with an error that names its kind.
create macro plain(cell, pattern, value, kind) as case
    when cell is null then null
    when regexp_full_match(cell, pattern) and value is not null then value
    else error('odd ' || kind || ' cell')
end;

create macro plain_number(cell) as plain(cell, '-?\d+(\.\d+)?([eE][-+]?\d+)?', try_cast(cell as decimal(38, 18)), 'number');

create macro plain_count(cell) as plain(cell, '\d{1,15}', try_cast(cell as bigint), 'count');

create macro plain_time(cell) as plain(
    cell, '20[2-9]\d-\d\d-\d\d([ T][\d:.]+(Z| UTC|[-+][\d:]+)?)?', try_cast(cell as timestamptz), 'time'
);
