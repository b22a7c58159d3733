-- One row per provider, with the days from $first to $last that are over and whose spend is all known, and the first day
-- that it had any. A provider with no such bill has only the logs to go by, as far as they reach.
with billed as (
    select
        provider,
        list(day order by day) filter (status <> 'missing' and covers_until is null and day between $first and $last) as days,
        min(day) filter (billed_usd <> 0) as since
    from daily_reconciliation
    group by provider
),

logged as (
    select provider, min(day) as since, max(max(day)) over () as until
    from (select provider, day from spend union all select provider, day from untagged_spend)
    where day is not null
    group by provider
)

select
    provider,
    coalesce(
        billed.days,
        [day::date for day in generate_series(greatest(logged.since, $first), least(until, $last), interval 1 day) if until is not null],
        []
    ) as days,
    least(billed.since, logged.since) as since,
    billed.days is not null as is_billed
from billed
full join logged using (provider)
order by provider;
