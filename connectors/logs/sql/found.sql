-- Each line parsed once, and only the fields that we keep taken from it.
set variable structure = $structure;

-- A filter that is pushed down parses the line again for each field that it names.
set disabled_optimizers = 'filter_pushdown';

create or replace temp view found as
with extracted as (
    select *, try(from_json(text, getvariable('structure'))) as found
    from raw_lines
    where case when starts_with(text, '{') then true else not regexp_full_match(text, '\s*') end
)

select
    * exclude (text),
    case
        when found is not null then null
        when text = chr(0) || 'overlong' then 'the line is longer than 128 MB'
        when starts_with(text, chr(0) || 'ragged') then 'the row does not have the same columns as the header'
        else 'the line is not valid JSON in UTF-8'
    end as fault,
    -- The time on a broken line tells which day's spend it may account for.
    case when found is null then try(regexp_extract(text, '20\d\d-\d\d-\d\dT[\d:.]{8,}(Z|[+-][\d:]+)')) end as broken_at
from extracted;
