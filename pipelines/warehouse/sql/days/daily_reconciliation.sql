-- A row per provider and day. Any day can become final, or fail a later pull, with no change to its figures.
select
    totals.* exclude (problem, is_partial),
    case when billed_usd is null then 'missing' when is_final and not is_partial then 'final' else 'provisional' end as status,
    billed_usd,
    covers_until,
    nullif(array_to_string(notes, ' '), '') as notes,
    coalesce(bill_days.problem, if(billed_usd is null, totals.problem, null)) as problem
from (
    select *, (provider, day) in (select (provider, day) from corrections where reason = 'partial_bill') as is_partial from day_totals
) as totals
left join bill_days using (provider, day)
