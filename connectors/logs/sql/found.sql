-- Makes `found`: one row per line that is not blank, parsed once, with only the fields that we keep.
set variable structure = $structure;

-- A filter that is pushed down parses the line again for each field that it names.
set disabled_optimizers = 'filter_pushdown';

-- One thread goes on parsing while the other writes a file.
set streaming_buffer_size = '48MB';

-- Lines stream through, but the parser reserves many times the size of a long one, and cannot spill.
reset memory_limit;

-- Drops what real writers leave in a sound line: zeros from a truncation or a BOM before it, and half of a cut emoji.
create or replace temp macro mended(text) as regexp_replace(
    decode(encode(text)),  -- fails where it is not UTF-8
    '(?i)^[\x00\x{feff}]+|(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..', '\1', 'g'
);

-- Whether a line that was not understood has a count of tokens, a usage or a model in it.
create or replace temp macro hints_at_call(text) as coalesce(try(regexp_matches(
    text, '(?i)(tokens?(_?(count|in|out|used))?|usage\w*)\\?["'']?\s*[:=]\s*(\\?["'']?\d+\b|\{)|usage\w*\(\w+=\d|\d (\w+ )?tokens|model(_?(id|name))?\\?["'']?\s*[:=]\s*\\?["'']?[a-mo-z]'
)), true);

-- An application's own text: a line that begins with a time or a level, or is part of a stack trace.
create or replace temp macro is_remark(text) as coalesce(try(regexp_matches(
    text,
    '^!?(\[?(\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?i:trace|debug|info|notice|warn(ing)?|error|fatal|critical)\b)|(time|ts|level)='
        || '|Traceback |[\w.]+(Error|Exception|Warning)\b|\s+[^\s"{}\[\]]+(\s|$|\())'
)), false) and not hints_at_call(text);

-- The value under a key of a broken line, which may also be a printed dict, escaped JSON or key=value.
create or replace temp macro salvaged(text, key) as nullif(ltrim(
    try(regexp_extract(text, '\b' || key || '\\?["'']?\s*[:=]\s*(\\?["''][^"''\\]{1,128}|[\w.:/-]{1,128})', 1)), '\"'''
), '');

create or replace temp view found as
with tried as (
    -- One line that fails makes DuckDB parse all those around it again, one by one. So plain text is not tried.
    select *, case when starts_with(text, '{') then try(from_json(text, getvariable('structure'))) end as found
    from raw_lines
    where case when starts_with(text, '{') then true else not regexp_full_match(text, '\s*') end
),

extracted as (
    select * exclude (mended) replace (if(json_valid(mended), try(from_json(mended, getvariable('structure'))), found) as found)
    from (select *, case when found is null then try(mended(text)) end as mended from tried)
)

select
    * rename (text as line_text),
    case
        when found is not null and starts_with(text, '{') then null
        when regexp_matches(text, '^\s*(\[\s*(\{|$)|\{\s*$)')
            then 'this is a JSON array or indented JSON among other lines. Give it a file of its own'
        when found is not null then null
        when text = chr(0) || 'overlong' then 'the line is longer than 128 MB'
        when starts_with(text, chr(0) || 'ragged') then 'the row does not have the same columns as the header'
        else 'the line is not valid JSON in UTF-8'
    end as fault,
    case when found is null then text end as broken_text,
    -- The time on a broken line tells which day's spend it may account for.
    try(regexp_extract(broken_text, '20\d\d-\d\d-\d\dT[\d:.]{8,}(Z|[+-][\d:]+)')) as broken_at
from extracted
where case when found is null then not is_remark(text) else true end;
