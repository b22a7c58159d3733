-- The cents that bring what was booked for each month up to its bill.
select
    month,
    (100 * (round(coalesce(sum(usd) filter (is_current), 0), 2) - round(coalesce(sum(usd) filter (not is_current), 0), 2)))::bigint as cents
from (select month, usd, true as is_current from charges union all select month, usd, false from booked)
semi join unbooked using (month)
group by month
order by month;
