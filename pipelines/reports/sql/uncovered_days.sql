-- One row per day from $first to $last for which a provider has no bill, or whose latest pull failed.
select unnest(generate_series($first::date, $last::date, interval 1 day))::date as day
except
select day from daily_reconciliation where provider = $provider and status <> 'missing' and problem is null;
