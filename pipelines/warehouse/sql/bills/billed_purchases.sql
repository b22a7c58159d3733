-- A row per kind of purchase on those bills, for it to be priced.
select provider, day, model, called_tier(service_tier) as service_tier, speed, inference_geo from stored_ledger
union
select provider, day, model, called_tier(service_tier), speed, inference_geo from stored_usage
