-- One row per value that the label $label has, on tasks or on the rest of the bill.
select value
from (
    select label_of(spend, $label) as value from spend
    union select case $label when 'role' then role when 'variant' then variant when 'release' then release else labels[$label] end from task_costs
    union select release from task_releases where $label = 'release'
    union select label_of(unplaced, $label) from unplaced_between() as unplaced
)
where value is not null
order by value;
