-- A task that ran under several releases, as one of an evaluation suite does, is rolled up again for each.
create or replace temp table rerun_steps as
from task_steps semi join rerun_tasks using (task_id);

-- A line that names no release belongs to the only one in its run or file, or else to the one running at the time.
create or replace temp macro with_release(lines, moment) as table
with named as (
    select task_id, release, run_id, source_file, coalesce(first_at, '-infinity') as since
    from rerun_steps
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

-- The bill knows attempts and days, not releases. Each amount is split by the list value of the work behind it.
create or replace temp table release_amounts as
with work as (
    select
        task_id, attempt, day, release, run_id, source_file, first_at,
        unnest(['input', 'cache_read', 'cache_write', 'output', 'web_search', 'tool_fees']) as component,
        unnest([
            input_tokens * input_pico, cache_read_tokens * cache_read_pico, cache_write_tokens * cache_write_pico,
            output_tokens * output_pico, web_search_requests, to_pico(tool_fees_usd)
        ]) as weight
    from (
        select * exclude (input_usd, cache_read_usd, cache_write_usd, output_usd),
            coalesce(to_pico(columns('^(input|cache_read|cache_write|output)_usd$')), 1000000) as '\1_pico'
        from priced_groups
        semi join rerun_tasks using (task_id)
    )
    union all by name
    select task_id, attempt, day, release, run_id, source_file, first_at, 'tool_fees' as component, to_pico(tool_fees_usd) as weight
    from tool_calls
    semi join rerun_tasks using (task_id)
    union all by name
    select task_id, attempt, day, release, run_id, source_file, first_at, 'steps' as component, coalesce(model_calls, 1) as weight
    from rerun_steps
),

weights as (
    select task_id, attempt, day, release, component, sum(weight) as weight
    from with_release('work', first_at)
    where weight > 0
    group by all
),

-- An amount with no attempt is matched to all the task's work.
choices as (
    from weights
    union all
    select task_id, null, day, release, component, sum(weight) from weights group by task_id, day, release, component
),

amounts as (
    select *, row_number() over (order by task_id, attempt, day, model, component, kind, usd) as amount_id
    from task_amounts
    semi join rerun_tasks using (task_id)
),

nearest as (
    select amount_id, release, weight
    from amounts
    join choices on amounts.task_id = choices.task_id and amounts.attempt is not distinct from choices.attempt
    qualify rank() over (
        partition by amount_id
        order by
            abs(filed_day(amounts.day) - filed_day(choices.day)),
            (replace(amounts.component, '_1h', '') = choices.component) is not true,
            (amounts.kind in ('timestamp', 'low', 'high') or amounts.usd is null) <> (choices.component = 'steps')
    ) = 1
)

select
    {task_id: task_id, release: release} as task_id, attempt, day, model, component, kind,
    to_usd(share(to_pico(usd), weight, sum(weight) over (amount order by release), sum(weight) over amount)) as usd
from (select amount_id, release, sum(weight) as weight from nearest group by all)
join amounts using (amount_id)
window amount as (partition by amount_id);

create or replace temp table release_steps as
select * replace ({task_id: task_id, release: release} as task_id) from with_release('rerun_steps', first_at);

create or replace temp table release_outcomes as
select * replace ({task_id: task_id, release: release} as task_id) from with_release('task_outcomes', counts_at);

insert into task_releases by name
select * replace (task_id.task_id as task_id, task_id.release as release)
from roll_up('release_steps', 'release_amounts', 'release_outcomes');
