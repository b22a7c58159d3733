-- A row for each line that has an id, with the id's hash. Each of the `$rounds` takes its own share of the ids.
select key_hash from lines where key_hash >= 0 and key_hash % $rounds = $round
