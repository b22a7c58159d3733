-- A row per day and second name that a bill has for a model: a line for all of a model's tokens is named after it.
select provider, day, line_item, any_value(model) as model
from stored_ledger
where component = 'tokens' and line_item <> model
group by provider, day, line_item
having count(distinct model) = 1
order by all
