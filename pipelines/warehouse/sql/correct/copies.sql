-- A row per call that looks like a copy, on the days that have several sources or were corrected for copies.
with days as (
    select provider, day from call_groups where day in (from context_days) group by all having min(log_source) <> max(log_source)
    union
    select provider, day from corrections where reason = 'copies' and day in (from context_days)
),

suspects as not materialized (
    from calls semi join days using (provider, day) where exists (from days) and day >= (select min(day) from days) and not is_subscription
)

select *, (provider, day) in (select (provider, day) from corrections where reason = 'copies') as is_dropped from copies_among('suspects')
