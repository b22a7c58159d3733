create table if not exists requests as select '' as file, * from sheet limit 0;

insert into requests select $file, * from sheet;
