-- The selected tasks' spend, in one row per label and value, for every label at once. Each has its $top dearest values,
-- then the rest as one, and the spend with no value.
with kinds as (
    select
        model, variant, release, labels,
        count(*) as n,
        count(*) filter (certainty = 'approximate') as approximate,
        count(*) - count(high_usd) as unbounded,
        sum(columns('^(total|low|high|estimated)_usd$'))
    from spend
    semi join select_tasks(first_day := $first, last_day := $last, of_release := $release) using (task_id)
    where has_labels(spend, $where) and (total_usd <> 0 or not is_complete)
        and ($release::varchar is null or release = $release or task_id not in (select task_id from task_releases))
    group by model, variant, release, labels
),

names as (select distinct unnest(map_keys(labels)) as label from kinds union all select unnest(['model', 'variant', 'release'])),

ranked as (
    select
        label,
        case label when 'model' then model when 'variant' then variant when 'release' then release else labels[label] end as name,
        sum(columns('^(n|approximate|unbounded|.*_usd)$')),
        least($top + 1, row_number() over (partition by label order by name is null, sum(total_usd) desc, name)) as place
    from kinds, names
    group by label, name
)

select
    label, min(name) as name, count(*) as values,
    sum(columns(['n', 'approximate', 'total_usd', 'low_usd', 'estimated_usd'])),
    if(sum(unbounded) = 0, sum(high_usd), null) as high_usd
from ranked
group by label, place, ranked.name is null
order by label in ('model', 'variant', 'release'), label, ranked.name is null, place;
