-- One row for each of a few ids that hold what was typed, or are spelled nearly like it.
with scored as (
    select
        task_id,
        contains(lower(task_id), lower($task_id)) as holds_it,
        jaro_winkler_similarity(lower(task_id), lower($task_id), 0.8) as likeness
    from task_costs
)

select task_id from scored where holds_it or likeness > 0 order by holds_it desc, likeness desc, task_id limit 3;
