-- A row per scope and key that estimated calls with no task may have used. A log does not say whether it gives ids or names.
select distinct provider, scope as scope_id, scope as scope_name, key as api_key_id, key as api_key_name
from judged_claims, unnest(coalesce(scopes, [null])) as each_scope(scope), unnest(coalesce(keys, [null])) as each_key(key)
where not has_task and reason is not null and provider is not null
