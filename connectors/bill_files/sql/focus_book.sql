-- Makes `booked`: the rows of `named_charges` (focus_exports.sql) that count, each with the day that it is booked on.
-- That is its own day, or if no export covers that, the start of the period that billed it. Returns the days that gained such rows.
create table booked as
select
    * exclude (fingerprints),
    not list_contains($covered_days::date[], day) as is_moved,
    if(is_moved, period, day) as booked_on
from named_charges
where list_contains($export_ids::bigint[], export_id)
order by booked_on;

select distinct booked_on from booked where is_moved;
