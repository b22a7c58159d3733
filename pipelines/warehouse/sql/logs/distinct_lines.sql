-- A row per call, activity or tool call of the batch, once each, under its source's own account.
select line.* replace (coalesce(account, provider) as provider)
from (
    select * from lines anti join repeated_lines using (key_hash) where filed_day in (from batch_days)
    union all by name
    from merged_lines
) as line
left join source_accounts as own on (own.log_source, seller) = (line.log_source, lower(provider))
