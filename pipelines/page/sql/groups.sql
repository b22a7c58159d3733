-- For the $top dearest values of $field, a row for the whole period, for each step of $step days and for each week.
-- Steps and weeks are counted back from $end, and named by their last day. The figures are those of `metrics`, less the
-- percentiles, which take most of its time.
with daily as (
    select
        name,
        if(last_at::date <= $end::date, $end::date - last_at::date, null)::int as age,
        count(*) as n,
        count(*) filter (outcome = 'accepted') as accepted,
        count(*) filter (outcome = 'open') as open,
        count(*) filter (certainty = 'approximate') as approximate,
        count(*) - count(high_usd) as unbounded,
        sum(columns('^(total|low|high|reconciled|estimated)_usd$'))
    from task_parts($field, first_day := $first, last_day := $last, of_release := $release, labelled := $where)
    group by name, age
),

shown as (select name from daily group by name qualify name is null or row_number() over (order by sum(total_usd) desc, name) <= $top),

added as (
    select
        name, cut, $end::date - age // days * days as day,
        sum(columns(['n', 'accepted', 'open', 'approximate', 'unbounded']))::bigint,
        sum(columns('_usd$'))
    from daily
    semi join shown on shown.name is not distinct from daily.name
    join (values ('period', null), ('step', $step::int), ('week', 7)) as cuts(cut, days) on days is null or age is not null
    group by name, cut, day
),

bounded as (select * exclude (unbounded) replace (if(unbounded = 0, high_usd, null) as high_usd) from added)

select
    *,
    usd_per(total_usd, accepted) as cost_per_accepted,
    usd_per(low_usd, accepted) as cost_per_accepted_low,
    usd_per(high_usd, accepted) as cost_per_accepted_high
from bounded
order by day, if($field = 'week', name, null), total_usd desc, name;
