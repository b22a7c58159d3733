-- A row per day on which calls that name no key equal no untagged keys, and so may be on another task's tagged one.
-- Empty without rows in: open_charges where tagged_task is not null
select distinct provider, day
from claims
semi join (from open_charges where tagged_task is not null and bill_tag = '') using (provider, day, model_key)
anti join likely_keys using (provider, day, model_key)
where is_stray(claims)
