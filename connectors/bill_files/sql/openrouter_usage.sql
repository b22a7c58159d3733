-- The tokens of $day, one row per model, key and hour or minute ($width).
select date_trunc($width, minute), model, api_key_name, count(*), sum(prompt), sum(cached), sum(output)
from distinct_requests
where day = $day
group by all;
