-- A row per key and scope that the providers name.
select provider, scope_id, scope_name, api_key_id, api_key_name from ledger where day in (from context_days)
union
select provider, scope_id, scope_name, api_key_id, api_key_name from provider_usage where day in (from context_days)
