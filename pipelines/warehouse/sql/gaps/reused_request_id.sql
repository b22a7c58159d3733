-- A row per provider and day with calls that their request ids do not tell apart, and per way that they were counted.
-- Empty without rows in: call_groups where id_reuse is not null; activity where id_reuse is not null
with reused as (
    select provider, day, request_id, source_file, id_reuse, list_usd from calls where id_reuse is not null
    union all
    select provider, day, request_id, source_file, id_reuse, null from activity where id_reuse is not null
)

select
    provider,
    day,
    'reused_request_id' as cause,
    null as model,
    0 as unattributed_usd,
    sum(list_usd) as impact_usd,
    format(
        if(
            id_reuse = 'apart',
            'request_id is not unique: lines that share one ({}) differ in task, attempt, counts or time. Each counts as a call: {} in {}.',
            'request_id may not be unique: lines that share one ({}) could be one streamed reply, or several replies to one prompt. '
            || 'Only the largest counts: {} in {}.'
        ),
        some_of(list_sort(list(distinct request_id))),
        if(count(*) = 1, '1 call', counted(count(*)) || ' calls'),
        some_of(list_sort(list(distinct source_file)))
    ) as evidence,
    'Log the provider''s response id as request_id, or point `fields.request_id` at it.' as action
from reused
where is_among(day, 'target_days')
group by provider, day, id_reuse
