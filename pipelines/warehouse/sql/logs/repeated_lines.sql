-- A row per line of this batch of days that has copies. Few do, so only those are grouped.
select key_hash from lines group by key_hash having count(*) > 1
