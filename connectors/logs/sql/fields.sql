-- What every format starts from: its source's settings, and how values are read.
set variable log_source = $source;
set variable maps_task = $maps_task;
set variable source_provider = $provider::varchar;
set variable is_subscription = $subscription::boolean;
set variable source_zone = $timezone::varchar;
set variable source_offset = try_cast(ltrim(getvariable('source_zone'), '+') as interval);
set variable source_keys = nullif(to_json($api_key_ids::varchar[])::varchar, '[]');
set variable source_scopes = nullif(to_json($scope_ids::varchar[])::varchar, '[]');

create or replace temp macro text_at(text, pointer) as try(json_extract_string(text, pointer));
create or replace temp macro shaped(text, shape) as try(from_json(text, shape));

create or replace temp macro tag_value(tags, prefix) as
    [trim(tag[length(prefix) + 1:]) for tag in shaped(tags, '["varchar"]') if starts_with(tag, prefix)][1];

-- A format's own idea of a task applies only where the config names no other.
create or replace temp macro by_default(task_id) as if(getvariable('maps_task'), null, task_id);

create or replace temp macro has_output(model) as not regexp_matches(model, '(?i)embed|rerank|moderation|voyage|minilm|\b(bge|gte|e5)\b');

-- A number, or one written as text. Anything else is NaN, which spreads through arithmetic and is then rejected.
-- So is 12.000, which some spreadsheets write for twelve thousand.
create or replace temp macro number(text) as
    case when ends_with(text, '.000') then 'nan'::double when text <> '' then coalesce(try_cast(text as double), 'nan') end;

-- A name. Objects and long text are dropped, because they may hold a prompt.
create or replace temp macro label(text) as
    case
        -- The usual ones, by the quickest tests.
        when (text >= 'a' and text < '{' or text >= '0' and text < '[') and strlen(text) <= 1000 and not contains(text, ' ') then text
        when text is null or text = '' or strlen(text) > 1000 then null
        when starts_with(text, '{') or starts_with(text, '[') then if(json_valid(text), null, text)
        when starts_with(text, ' ') or ends_with(text, ' ') then nullif(trim(text), '')
        else text
    end;

-- ISO 8601, or seconds to nanoseconds since 1970. Anything else is a time that is then rejected.
create or replace temp macro from_epoch(count) as
    case when count between 1e9 and 9e18 then
        make_timestamp((count * pow(1000, 2 - floor((log10(count) - 8.5) / 3)))::bigint)
    end;

-- A time with no offset, on the source's clock. Null for any other, and where the source names no zone.
create or replace temp macro from_local(text) as
    case when getvariable('source_zone') is not null and regexp_full_match(text, '\s*\d+\D\d+\D\d+([T ]+[\d:.]+)?\s*') then
        if(
            getvariable('source_offset') is null,
            timezone(getvariable('source_zone'), try_cast(text as timestamp))::timestamp,
            try_cast(text as timestamp) - getvariable('source_offset')::interval
        )
    end;

create or replace temp macro instant(text) as
    case when text <> '' then coalesce(
        case when ends_with(text, 'Z') then try_cast(text as timestamp) end,
        try(from_epoch(try_cast(text as double))),
        try(from_local(text)),
        try_cast(text as timestamptz)::timestamp,
        timestamp '-infinity'
    ) end;
