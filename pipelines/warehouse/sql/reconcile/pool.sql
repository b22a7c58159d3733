-- A bill can have a line for each of very many requests. Those that no call named, and that nothing else tells apart,
-- go down the ladder as one part. `unpool` then gives each line its own allocations.
create temp table pooled as
select *, min(part_id) over pool as pool_id
from (
    from parts
    where request_id is not null
    qualify count(*) over (partition by provider, day, line_id) = 1 and pico > 0
)
window pool as (
    partition by
        provider, day, last_day, model, component, service_tier, speed, inference_geo, context_window,
        scope_id, scope_name, api_key_id, api_key_name, tagged_task, own_task,
        units is null, has_list_amount, is_counted, hides_writes
)
qualify count(*) over pool > 1;

delete from parts where part_id in (select part_id from pooled where part_id <> pool_id);

update parts
set pico = pool.pico, units = pool.units, priced_units = pool.priced_units, rounding = pool.rounding, list_value = pool.list_value
from (
    select pool_id, sum(pico) as pico, steady_sum(columns(['units', 'priced_units', 'rounding', 'list_value']))
    from pooled
    group by pool_id
) as pool
where part_id = pool_id;
