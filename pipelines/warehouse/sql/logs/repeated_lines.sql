-- A row per hash that several of the batch's `lines` (the store's, copies included) share. Few do, so only those are grouped.
select key_hash from lines group by key_hash having count(*) > 1
