-- One row per label of the user's own that any task, call or owner has.
select unnest(map_keys(labels)) as name from spend
union select unnest(map_keys(labels)) from task_costs
union select unnest(map_keys(labels)) from unplaced_between()
union select unnest(map_keys(with_owner(calls.labels, logged_labels, owner_labels))) from untagged_spend as calls
union select unnest(json_keys(owner_labels)) from owners
order by name;
