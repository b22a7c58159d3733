-- A row per claim and name under which it looks for charges.
select claim_id, true as is_first_pass, unnest(['task ' || tagged_task] || sole_lookups(keys, scopes)) as lookup
from claims
union all
select claim_id, false, unnest(
    if(keys is null or has_unlisted_keys, ['untagged'], ['key ' || name for name in keys || ['']])
    || [coalesce('task ' || tagged_task, if(scopes is not null or has_task and (keys is null or has_unlisted_keys), 'tagged', null))]
)
from claims
