-- A row per finding. Those that read the same are one.
select provider, day, cause, model, evidence, action, sum(columns('_usd$')) from found_gaps group by all
