-- A row for each set of days that share one of the `suspects`, which are hashes of request ids or trace ids.
with shared as (
    select key_hash
    from lines
    semi join suspects using (key_hash)
    group by key_hash
    having min(filed_day) <> max(filed_day)
)

select distinct list_sort(list(distinct filed_day))
from lines
semi join shared using (key_hash)
group by key_hash;
