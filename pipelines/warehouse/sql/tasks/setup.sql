-- Naming the batch's days outright lets DuckDB skip the rest of history.
create macro in_batch_days(day) as
    day between getvariable('since_day')::date and getvariable('until_day')::date or day is null;

-- A line that names no release belongs to the only one in its run or file, or else to the one running at the time.
create macro with_release(lines, moment) as table
with named as (
    select task_id, release, run_id, source_file, coalesce(first_at, '-infinity') as since
    from rerun_work
    where release is not null
)
select line.* replace (
    coalesce(line.release, by_run.release, by_file.release, by_time.release, earliest.release) as release
)
from (select *, coalesce(moment, 'infinity') as happened_at from query_table(lines)) as line
join (select task_id, arg_min(release, (since, release)) as release from named group by all) as earliest using (task_id)
left join (
    select task_id, run_id, min(release) as release from named group by all having count(distinct named.release) = 1
) as by_run using (task_id, run_id)
left join (
    select task_id, source_file, min(release) as release from named group by all having count(distinct named.release) = 1
) as by_file using (task_id, source_file)
asof left join (select task_id, since, max(release) as release from named group by all) as by_time
    on line.task_id = by_time.task_id and happened_at >= since;
