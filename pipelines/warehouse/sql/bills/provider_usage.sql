-- A row per bucket of time and thing that a provider counted on the changed days.
select * exclude (quantity, requests), sum(quantity) as quantity, sum(requests) as requests
from stored_usage
group by all
order by day, provider, starts_at
