-- A month's bills, one row per provider. A bill that stops short of midnight does not cover its day.
select
    provider,
    coalesce(list(day order by day) filter (status <> 'missing' and covers_until is null), []) as covered,
    coalesce(list(day order by day) filter (status = 'provisional'), []) as provisional,
    coalesce(list(distinct problem order by problem) filter (status = 'missing'), []) as problems,
    sum(billed_usd) as billed_usd,
    sum(estimated_usd) as estimated_usd
from daily_reconciliation
where strftime(day, '%Y-%m') = $month
group by provider
order by provider;
