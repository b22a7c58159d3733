-- One row per value that the label $label has, on tasks or on the rest of the bill.
select value
from (
    select label_of(spend, $label) as value from spend
    union select case $label when 'role' then role when 'variant' then variant when 'release' then release else labels[$label] end from task_costs
    union select release from task_releases where $label = 'release'
    union
    select case $label
        when 'provider' then provider when 'workspace' then workspace when 'api_key' then api_key when 'model' then model
        else (owner_labels::json::map(varchar, varchar))[$label]
    end
    from allocations
    where task_id is null
)
where value is not null
order by value;
