-- One row per value that the label $label has in `booked` (booked.sql).
select distinct label_of(booked, $label) as value from booked where value is not null;
