-- Each other file here gives the findings of one kind. Those with no `likely_setting` add them to this.
create table found_gaps as select * exclude (likely_setting) from coverage_gaps limit 0;
