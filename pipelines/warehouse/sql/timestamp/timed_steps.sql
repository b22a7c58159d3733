-- A row per step, on the provider's clock.
select step_id, terms_id, task_id, attempt, reply_size, history_size, timestamp, second + shift as second
from steps
join step_terms using (terms)
cross join clock
where is_about_the_day(steps.second)
