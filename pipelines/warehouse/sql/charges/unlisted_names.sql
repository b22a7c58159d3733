-- A row per day's bill and id of a key, or of a scope, that nearby log lines give and that bill does not. Keys count only
-- where the bill has no ids of keys at all. A plain word is a name, which was idle that day. `could_be` says what follows.
-- Empty without rows in: activity; call_groups where coalesce(api_key_id, scope_id) is not null
with logged as (
    select distinct day, api_key_id, scope_id
    from (from call_groups union all by name from activity)
    where day in (from context_days)
),

named as (
    select distinct
        day + shift as day,
        unnest(['key', 'scope']) as kind,
        unnest([usable(api_key_id, null), usable(scope_id, null)]) as names
    from logged, (values (-1), (0), (1)) as shifts(shift)
),

billed as (
    select distinct
        provider, day,
        unnest(['key', 'key', 'scope', 'scope']) as kind,
        unnest([api_key_id, api_key_name, scope_id, scope_name]) as name
    from charges
),

days as (
    select provider, day, bool_and(agree(api_key_id, coalesce(api_key_name, ''))) as has_no_key_ids from charges group by all
)

select provider, day, kind, names
from named
join days using (day)
where regexp_matches(names[1], '[0-9_]') and (kind = 'scope' or has_no_key_ids)
except
select provider, day, kind, names from (select *, unnest(names) as name from named) join billed using (day, kind, name)
