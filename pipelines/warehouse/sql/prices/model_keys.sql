-- A row per spelling of a model on a day, with the key that logs and bills are matched on.
select distinct provider, day, model, model_key from prices
