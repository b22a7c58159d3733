-- One row per standing workload, with its spend on the days of the period, and how certain that is.
with spent as (
    select task_id, min(day) as first_day, max(day) as last_day, sum(columns('_usd$'))
    from standing_between(first_day := $first, last_day := $last, labelled := $where)
    group by task_id
),

doubted as (
    select task_id, list_sort(list(distinct doubt)) as reasons, sum(columns('_usd$')), bool_and(more_usd is not null) as is_bounded
    from task_doubts
    semi join spent using (task_id)
    where is_between(day, $first, $last)
    group by task_id
),

judged as (
    select
        spent.*,
        reasons,
        unnest(certainty_of(
            total_usd, coalesce(doubted_usd, 0), coalesce(less_usd, 0), if(not is_bounded, null, coalesce(more_usd, 0)),
            is_complete or is_bounded is not false
        ))
    from spent
    join (select task_id, is_complete from task_costs) using (task_id)
    left join doubted using (task_id)
)

select * exclude (reasons), if(certainty = 'exact', [], reasons) as doubts from judged order by total_usd desc, task_id;
