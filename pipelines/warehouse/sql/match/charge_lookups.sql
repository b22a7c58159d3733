-- A row per charge and name that it is found under. A day can have thousands of claims and of charges, so a claim is
-- compared only with the charges that it looks up. The first pass is for tags that surely cover a call: its task's, or
-- that of the one key or scope that it names.
select charge_id, true as is_first_pass, unnest(
    ['task ' || tagged_task]
    || if(bill_tag = '', ['key ' || api_key_id, 'key ' || api_key_name], [])
    || if(bill_tag = '' and fills_scope, ['scope ' || scope_id, 'scope ' || scope_name], [])
) as lookup
from (
    select *, count(*) over (partition by provider, day, scope_id, tagged_task) = count(*) over (partition by provider, day, scope_id) as fills_scope
    from open_charges
)
where tagged_task is not null
union
select charge_id, false, unnest(
    [concat('key ', api_key_id), 'key ' || api_key_name]
    || if(tagged_task is null, ['untagged'], ['tagged', 'task ' || tagged_task])
)
from open_charges
