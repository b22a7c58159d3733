-- Makes `named_charges`: the rows of `charges` (focus_load.sql), each with its export. Returns one row per export,
-- which is one look at one account's billing period, in one or more files.
create table named_charges as
select *, dense_rank() over (order by name, account, period) as export_id
from charges
join (select unnest($files::varchar[]) as file, unnest($names::varchar[]) as name) using (file);

create table fingerprints as
select distinct export_id, account, period, unnest(fingerprints) as fingerprint
from named_charges
semi join (
    select account, period from named_charges group by all having count(distinct export_id) > 1
) using (account, period);

with shared as (
    select one.export_id, other.export_id as other_id, count(*) as charges
    from fingerprints as one
    join fingerprints as other using (account, period, fingerprint)
    group by all
),

exports as (
    select
        export_id,
        period,
        list(distinct file order by file) as files,
        -- Late and corrected rows say nothing of the rest of their own day.
        min(day) filter (day >= period and not is_correction) as first_day,
        -- Nor does a fee for the whole month show that the month's usage is all in. An export of fees alone awaits none.
        max(if(is_usage and detail is not null or not has_usage, ends_at, least(ends_at, day + interval 1 day)))
            filter (day >= period and not is_correction) as ends_at,
        coalesce(max(period_ends_at), period + interval 1 month) as period_ends_at
    from (select *, bool_or(is_usage) over (partition by export_id) as has_usage from named_charges)
    group by export_id, period
)

select exports.*, coalesce(shared_with, map {}) as shared_with
from exports
left join (select export_id, map(list(other_id), list(charges)) as shared_with from shared group by all) using (export_id)
order by export_id;
