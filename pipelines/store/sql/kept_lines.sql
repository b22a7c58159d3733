-- Makes `new_lines`: a row for each line that stays, of the files that hold replaced lines.
create or replace temp view new_lines as
select * exclude (key_hash, filed_day, is_replaced) from marked_lines where not is_replaced;
