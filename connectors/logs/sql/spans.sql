-- OTLP/JSON, or Tempo's spelling of it, as a row per span. A line with no span gives one row, of nulls.
set variable attribute_keys = $keys::varchar[];

create or replace temp macro wanted(attributes) as [
    {key: each.key, value: coalesce(nullif(each.value.stringValue, ''), each.value.intValue, each.value.doubleValue)}
    for each in attributes
    if each.key in getvariable('attribute_keys')
];

create or replace temp macro attribute(attributes, name) as attributes.values[list_position(attributes.keys, name)];

create or replace temp macro by_key(pairs) as {keys: [pair.key for pair in pairs], values: [pair.value for pair in pairs]};

create or replace temp view records as
with lines as (select * exclude (found), coalesce(found.resourceSpans, found.batches) as resources from found),

resources as (
    select * exclude (resources), resources is null as is_foreign, unnest(coalesce(resources, [null])) as resource
    from lines
),

scopes as (
    select
        * exclude (resource),
        wanted(resource.resource.attributes) as shared,
        unnest(coalesce(resource.scopeSpans, resource.instrumentationLibrarySpans, [null])) as scope
    from resources
),

spans as (
    select
        * exclude (scope),
        coalesce(scope.scope.name, scope.instrumentationLibrary.name) as library,
        unnest(coalesce(scope.spans, [null])) as span
    from scopes
),

narrowed as (
    select
        * exclude (span),
        span.traceId as trace_id,
        span.spanId as span_id,
        span.parentSpanId as parent_span_id,
        span.startTimeUnixNano as timestamp,
        span.status.code in ('2', 'STATUS_CODE_ERROR') as has_failed,
        wanted(span.attributes) as own
    from spans
    where is_foreign or span is not null
)

select * replace (by_key(own) as own, by_key(shared) as shared) from narrowed;
