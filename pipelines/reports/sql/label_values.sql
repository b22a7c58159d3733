-- One row per value that the label $label has, on tasks or on the rest of the spend.
select value
from (
    select label_of(spend, $label) as value from spend
    union select case $label when 'role' then role when 'variant' then variant when 'release' then release else labels[$label] end from task_costs
    union select release from task_releases where $label = 'release'
    union select label_of(unplaced, $label) from unplaced_between() as unplaced
    union select label_of(calls, $label) from (select *, null as task_id from untagged_spend) as calls
    union select (owner_labels::json::map(varchar, varchar))[$label] from (select owner_labels from untagged_spend union select owner_labels from owners)
)
where value is not null
order by value;
