-- A row per provider and day. Any day can become final, or fail a later pull, with no change to its figures.
select
    totals.* exclude (problem, is_partial, is_belied),
    case when billed_usd is null or is_belied then 'missing' when is_final and not is_partial then 'final' else 'provisional' end as status,
    if(is_belied, null, billed_usd) as billed_usd,
    covers_until,
    nullif(array_to_string(notes, ' '), '') as notes,
    coalesce(bill_days.problem, if(status = 'missing', totals.problem, null)) as problem,
    coalesce(has_failed, false) as has_failed
from (
    select *, (provider, day) in (select (provider, day) from corrections where reason = 'partial_bill') as is_partial from day_totals
) as totals
left join bill_days using (provider, day)
