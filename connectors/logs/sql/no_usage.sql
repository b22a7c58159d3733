-- Stands in for usage.sql where no line has a usage object.
create or replace temp macro members_of(text) as null;

create or replace temp macro with_counts(lines) as table select *, true as is_own, null as used from query_table(lines);
