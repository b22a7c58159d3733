-- The index entries of these lines, for one range of hashes.
select (key_hash & -$day_slots::bigint) | ((filed_day - date '0001-01-01') & ($day_slots - 1)) as entry
from lines
where key_hash between $lowest and $highest
