-- Makes the view `unplaced`: the rows of `allocations` that are on no task, with the labels that `spend` has for the others.
create or replace temp view unplaced as
select
    provider, day, line_id, component, task_id, cause, workspace, api_key, allocated_usd,
    null::varchar as role, null::varchar as variant, null::varchar as release, null::varchar as run_id,
    coalesce(model_key, model) as model,
    map_from_entries(list_sort(map_entries(coalesce(owner_labels, '{}')::json::map(varchar, varchar)))) as labels
from allocations
left join (select model, min(model_key) as model_key from prices group by model) using (model)
where task_id is null;
