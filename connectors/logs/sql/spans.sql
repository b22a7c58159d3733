-- OTLP/JSON, or Tempo's spelling of it, as a row per span. A line that is not OTLP gives one row, of nulls.
-- Claude Code's `api_request` event stands for a span inside the one that it names. Other events, and metrics, are left out.
set variable attribute_keys = $keys::varchar[];
create or replace temp type attribute_key as enum (select unnest(getvariable('attribute_keys')));

create or replace temp macro wanted(attributes) as [
    {key: each.key, value: coalesce(nullif(each.value.stringValue, ''), each.value.intValue, each.value.doubleValue, each.value.boolValue)}
    for each in attributes
    if each.key in getvariable('attribute_keys')
];

-- A span's token counts, named as in a usage object. The conventions' input includes cached tokens, as a prompt does.
create or replace temp macro usage_members(attributes) as [
    {
        key: case
            when each.key in ('gen_ai.usage.input_tokens', 'ai.usage.inputTokens', 'ai.usage.tokens') then 'prompt_tokens'
            when starts_with(each.key, 'llm.token_count.') then each.key[17:]
            when contains(each.key, '.') then split_part(each.key, '.usage.', 2)
            else each.key
        end,
        value: coalesce(each.value.intValue, each.value.doubleValue, each.value.stringValue)
    }
    for each in attributes
    if case when contains(each.key, 'oken') or ends_with(each.key, 'search_requests') then
        starts_with(each.key, 'gen_ai.usage.')
        or regexp_matches(each.key, '^((ai|llm|anthropic)\.usage\.|llm\.token_count\.)')
        or each.key in ('input_tokens', 'output_tokens', 'cache_read_tokens', 'cache_creation_tokens')  -- Claude Code's
    end
];

create or replace temp macro attribute(attributes, name) as attributes.values[list_position(attributes.keys, name::attribute_key)];

create or replace temp macro by_key(pairs) as {keys: [pair.key::attribute_key for pair in pairs], values: [pair.value for pair in pairs]};

-- Unlike coalesce, this copies nothing where all rows take one side.
create or replace temp macro either(one, other) as if(one is not null, one, other);

create or replace temp view records as
with lines as (
    select * exclude (found), either(found.resourceSpans, either(found.batches, found.resourceLogs)) as resources
    from found
    where resources is not null or found.resourceMetrics is null
),

resources as (
    select * exclude (resources), resources is null as is_foreign, unnest(either(resources, [null])) as resource
    from lines
),

scopes as (
    select
        * exclude (resource),
        wanted(resource.resource.attributes) as shared,
        unnest(either(resource.scopeSpans, coalesce(resource.instrumentationLibrarySpans, resource.scopeLogs, [null]))) as scope
    from resources
),

spans as (
    select
        * exclude (scope),
        coalesce(scope.scope.name, scope.instrumentationLibrary.name) as library,
        scope.logRecords is not null as is_event,
        unnest(either(scope.spans, coalesce(scope.logRecords, [null]))) as span
    from scopes
),

narrowed as (
    select
        * exclude (span),
        span.traceId as trace_id,
        if(is_event, 'event:' || hash(span.timeUnixNano, span.attributes), span.spanId) as span_id,
        if(is_event, span.spanId, span.parentSpanId) as parent_span_id,
        coalesce(span.startTimeUnixNano, span.timeUnixNano) as timestamp,
        span.status.code in ('2', 'STATUS_CODE_ERROR') as has_failed,
        usage_members(span.attributes) as members,
        wanted(span.attributes) as own
    from spans
    where is_foreign or case when is_event then
        span.body.stringValue = 'claude_code.api_request' or list_contains(
            [each.value.stringValue for each in span.attributes if each.key = 'event.name'],
            if(starts_with(library, 'com.anthropic.claude_code'), 'api_request', 'claude_code.api_request')
        )
    else span is not null end
)

select * replace (by_key(own) as own, by_key(shared) as shared) from narrowed;
