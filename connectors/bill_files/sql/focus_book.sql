-- A charge belongs to its own day. If no export covers that, it goes to the start of the period that billed it.
create table booked as
select
    * exclude (fingerprints),
    not list_contains($covered_days::date[], day) as is_moved,
    if(is_moved, period, day) as booked_on
from named_charges
where list_contains($export_ids::bigint[], export_id)
order by booked_on;

select distinct booked_on from booked where is_moved;
