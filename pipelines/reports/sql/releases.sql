-- One row per release that any task ran under.
select release from task_costs where release is not null union select release from task_releases order by release;
