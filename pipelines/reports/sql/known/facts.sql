-- One row: what a period's figures would not show by themselves.
select
    count(*) as undated,
    (select -sum(billed_usd) from ledger where billed_usd < 0 and is_between(day, $first, $last)) as credits_usd,
    (
        select coalesce(list(distinct model order by model) filter (model is not null), [])
        from coverage_gaps
        where cause = 'unpriced_model' and (day is null or is_between(day, $first, $last))
    ) as unpriced_models
from select_tasks(of_release := $release, labelled := $where)
where last_at is null;
