-- Makes `new_lines`: a row for each call or tool call that the spans give on these days.
set variable batch_days = $days::date[];

create or replace temp view new_lines as
select * exclude (key_hash, filed_day) from span_calls where list_contains(getvariable('batch_days'), filed_day);
