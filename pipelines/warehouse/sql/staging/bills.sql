insert into ledger by name from stored_ledger order by day, provider, line_id;
insert into provider_usage by name from stored_usage order by day, provider, starts_at;

-- What has to be priced.
select provider, day, model, service_tier, speed, inference_geo from stored_ledger
union
select provider, day, model, service_tier, speed, inference_geo from stored_usage;
