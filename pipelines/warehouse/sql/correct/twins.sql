-- A row per call of a source that is corrected for copying another, with whether the bill bears that out.
-- Empty without rows in: corrections where reason like '%copies' and log_source is not null
with copiers as (
    select provider, day, log_source, reason = 'likely_copies' as is_unproven
    from corrections
    where reason like '%copies' and log_source is not null and day in (from context_days)
)

from twins_among('calls', 'copiers') join copiers using (provider, day, log_source)
