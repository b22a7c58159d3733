-- Makes `raw_lines`, a row per invocation record, from `wrapped_lines`. CloudWatch puts a time before each record in an
-- export, and elsewhere gives it as the text of an event's message.
create or replace temp macro records_in(text) as coalesce(
    case
        when starts_with(text, '20') then [try(regexp_replace(text, '^\S+Z ', ''))]
        when contains(text, '"logEvents"') and contains(text, '"messageType"') then
            try(json_extract_string('[' || replace(text, '}{"messageType"', '},{"messageType"') || ']', '$[*].logEvents[*].message'))
        when contains(text, '"ModelInvocationLog"') then null
        when json_exists(try_cast(text as json), '/events') then json_extract_string(try_cast(text as json), '$.events[*].message')
        else [coalesce(text_at(text, '/message'), text_at(text, '/@message'), text)]
    end,
    [text]
);

create or replace temp view raw_lines as
select *, contains(text, '"cache_control"') or contains(text, '"cachePoint"') as asks_for_cache
from (
    select * replace (unnest(records_in(text)) as text)
    from wrapped_lines
    -- Bodies that are too large for a record are kept beside the records.
    where not regexp_matches(source_file, '(^|/)data/[^/]*_(input|output)[^/]*$')
)
-- AWS writes these to test its access.
where not (starts_with(text, 'Permission') or starts_with(text, 'CWL CONTROL MESSAGE'));
