-- The selection, in the connection's own tables. `chosen_parts` has a row per attempt, role and model.
create or replace temp table chosen_parts as
select
    task_id, attempt, role, model,
    sum(total_usd) filter (is_chosen)::double as usd,
    sum(total_usd)::double as whole_usd,
    min(day) as since_day, max(day) as until_day, sum(model_calls) as calls,
    variant, hash(variant, release) as version
from (select *, has_labels(spend, $where) and coalesce(release = $release, $release is null) as is_chosen from spend)
where task_id in (select task_id from select_tasks(first_day := $first, last_day := $last, of_release := $release))
group by task_id, attempt, role, model, variant, version;

-- A row per task. Tasks are replayed in batches of neighbouring days, so that memory stays level.
create or replace temp table chosen_tasks as
select
    row_number() over in_order as task, task_id, role, outcome, usd, since_day, until_day,
    sum(calls) over in_order // $batch_calls as batch,
    coalesce(low_usd / nullif(total_usd, 0), 1) as low,
    case when high_usd is not null then coalesce(high_usd / nullif(total_usd, 0), 1) end as high,
    certainty = 'exact' as is_exact, is_complete,
    -- A task that was run again under another variant or release has no one count of steps, and nor has one with copies.
    versions = 1 and task_id not in (select task_id from repeated_usage where task_id is not null) as is_cappable,
    -- Routing is judged on tasks with several variants, and may be carried over to those with one.
    variants > case when $routes_lone then 0 else 1 end as is_routed
from (
    select
        task_id, sum(usd) as usd, sum(calls) as calls, min(since_day) as since_day, max(until_day) as until_day,
        count(distinct version) as versions, count(distinct variant) as variants
    from chosen_parts
    group by task_id
    having count(usd) > 0
)
join task_costs using (task_id)
window in_order as (order by until_day, task_id rows unbounded preceding);

create or replace temp table cuts (task bigint, attempts int, steps int, usd double);
create or replace temp table waste (
    task_role varchar, attempts int, steps int, is_cappable boolean, is_open boolean, is_routed boolean,
    role varchar, provider varchar, model varchar, is_short boolean, pays_for_writes boolean, has_long_price boolean,
    fix varchar, usd double, firm_usd double, low_usd double, high_usd double, is_bounded boolean, misses bigint, tokens bigint,
    pairs bigint, shorter bigint, cache_gain_usd double
);

-- A row per batch.
select batch, min(since_day) - 1 as since_day, max(until_day) + 1 as until_day from chosen_tasks group by batch order by batch;
