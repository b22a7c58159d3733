-- Adds the file in `sheet` to `requests`, one row per line.
create table if not exists requests as select '' as file, * from sheet limit 0;

insert into requests select $file, * from sheet;
