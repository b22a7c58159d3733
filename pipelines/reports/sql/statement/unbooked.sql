-- What `charges` hold beyond `booked`: all of a month that is not closed, and the changes to those that are.
create or replace temp table unbooked as
select * exclude (usd), sum(usd) as usd
from (
    from charges
    union all by name
    select * replace (-usd as usd) from booked where list_contains($months::varchar[], month)
)
group by all
having sum(usd) <> 0;
