select release from task_costs where release is not null union select release from task_releases order by release;
