-- A row per day on whose bill a step may be.
select distinct day + shift as bill_day
from (select distinct day from activity where day in (from context_days)), (values (-1), (0), (1)) as shifts(shift)
where bill_day in (from target_days)
order by bill_day
