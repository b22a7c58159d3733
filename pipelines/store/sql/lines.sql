-- Makes `lines`: a row for each stored line, copies included.
-- Stored hashes save reading every id, and serve as long as DuckDB still hashes the same way.
set variable hashes_hold = $hasher::bigint is not distinct from hasher();

-- Sources whose settings have changed. The new ones hold, also where a file is no longer there to be read again.
set variable amended = from_json(
    $amendments::varchar,
    '"map(varchar, struct(provider varchar, former varchar[], api_key_ids varchar, scope_ids varchar, subscription boolean))"'
);

create or replace temp macro amended(log_source) as getvariable('amended')[log_source];

create or replace temp view lines with (defer_binding) as
select * replace (
    if(
        amended(log_source) is not null and not coalesce(names_provider, provider is not null and provider not in amended(log_source).former),
        amended(log_source).provider,
        provider
    ) as provider,
    if(amended(log_source) is null, source_keys, amended(log_source).api_key_ids) as source_keys,
    if(amended(log_source) is null, source_scopes, amended(log_source).scope_ids) as source_scopes,
    if(amended(log_source) is null, is_subscription, coalesce(amended(log_source).subscription, false)) as is_subscription,
    if(getvariable('hashes_hold'), key_hash, line_hash(coalesce(trace_id, request_id), task_id, log_head, source_line)) as key_hash
)
from with_constants(stored_lines);
