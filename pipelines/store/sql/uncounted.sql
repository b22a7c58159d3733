-- A row for each bill day, logged provider and model that a step with no token counts may be joined to by time.
with uncounted as materialized (
    select timestamp, provider, model, kind, task_id
    from lines
    where input_tokens is null and kind in ('call', 'activity') and timestamp is not null and not is_subscription
)

select distinct (timestamp + to_minutes(margin))::date, provider, model
from uncounted, (values (-5), (5)) as margins(margin)
where kind = 'call' or task_id is null or task_id not in (
    select task_id from lines where exists (from uncounted where kind = 'activity') and kind = 'call' and task_id is not null
);
