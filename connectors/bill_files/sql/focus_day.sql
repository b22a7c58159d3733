-- One row per charge in `booked` (focus_book.sql) on $day.
select
    file, day, last_day, is_usage, is_correction, is_moved, currency, service, rows,
    billed, effective, listed, consumed, priced,
    detail is not null as is_chosen,
    detail.*
from booked
where booked_on = $day
order by all;
