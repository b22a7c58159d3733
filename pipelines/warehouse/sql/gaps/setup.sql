-- Each other file here adds the findings of one kind.
create table found_gaps as from coverage_gaps limit 0;
