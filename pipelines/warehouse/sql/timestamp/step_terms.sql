-- A row per kind of step, by the provider, model, keys and scopes that it names.
select row_number() over (order by terms) as terms_id, terms from (select distinct terms from steps)
