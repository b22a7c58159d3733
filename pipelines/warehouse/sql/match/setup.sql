-- The two tables that grow round by round. Their files say what a row is.
create table candidates (claim_id bigint, charge_id bigint, shift int, is_exact boolean, size double, capacity double, round int);
create table takes (claim_id bigint, charge_id bigint, taken double);
