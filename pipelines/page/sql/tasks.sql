-- Makes `page_tasks`: the selected tasks, worked out once for the queries in this folder.
create or replace temp table page_tasks as
select last_at::date as day, outcome, is_complete, total_usd, model_calls
from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where);
