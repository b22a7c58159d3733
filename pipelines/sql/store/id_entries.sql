-- The index entries of these lines, for one of several shares of all ids.
select key_hash - key_hash % $day_slots + (filed_day - date '0001-01-01') % $day_slots as entry
from lines
where key_hash >= 0 and key_hash // $day_slots % $shares = $share;
