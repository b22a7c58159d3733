-- One row per file with requests on $day, with their count and dollars.
select file, count(*) as requests, sum(cost_total) as cost_total, sum(byok_usd) as byok_usd
from distinct_requests
where day = $day
group by file
order by file;
