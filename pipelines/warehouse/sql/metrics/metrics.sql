-- The views and table macros that define each metric. schemas/metrics.py says what a row of each is.
create macro standing_between(first_day := null, last_day := null, labelled := null) as table
select task_id, day, sum(columns(['reconciled_usd', 'estimated_usd', 'tool_fees_usd', 'total_usd']))
from (select task_id, day, reconciled_usd, estimated_usd, tool_fees_usd, total_usd, is_complete from spend where has_labels(spend, labelled))
semi join (select task_id from task_costs where is_standing) using (task_id)
where is_between(day, first_day, last_day) and (total_usd <> 0 or not is_complete)
group by task_id, day;

create view standing_spend as from standing_between();

create macro unplaced_between(first_day := null, last_day := null) as table
select
    provider, day, line_id, component, task_id, cause::varchar as cause, workspace, api_key, api_key_id, allocated_usd, owner_labels,
    null::varchar as role, null::varchar as variant, null::varchar as release, null::varchar as run_id,
    coalesce(model_key, model) as model,
    map_from_entries(list_sort(map_entries(coalesce(owner_labels, '{}')::json::map(varchar, varchar)))) as labels,
    allocated_usd as low_usd, allocated_usd as high_usd, false as is_counted
from allocations
left join (select model, min(model_key) as model_key from prices group by model) using (model)
where task_id is null and caller_id is null and is_between(day, first_day, last_day)
union all
select
    provider, day, line_id, component, null, case when owner_labels is null then 'untagged_calls' else 'owned' end, workspace, api_key, api_key_id,
    reconciled_usd, owner_labels, role, variant, release, run_id, model, with_owner(calls.labels, logged_labels, owner_labels), low_usd, high_usd, not is_fitted
from untagged_spend as calls
where line_id is not null and is_between(day, first_day, last_day);

create macro task_parts(field, first_day := null, last_day := null, of_release := null, labelled := null, per_release := false) as table
with tasks as not materialized (
    select *
    from (
        select *, false as is_split from task_costs where of_release is null and not (per_release or field = 'release')
        union all
        select *
        from (select *, false from task_costs anti join task_releases using (task_id) union all select *, true from task_releases)
        where of_release is null and (per_release or field = 'release') or release = of_release
    )
    -- With no cast of the column, DuckDB can skip the rest of history.
    where not is_standing and (first_day is null or last_at >= first_day::date) and (last_day is null or last_at < last_day::date + 1)
),

-- The tasks' rows of `spend`. None is read where whole tasks will do.
pieces as not materialized (
    select
        spend.*,
        task.release as task_release,
        case when field in ('all', 'week', 'release') then '' else label_of(spend, field) end as name,
        has_labels(spend, labelled) as is_wanted,
        -- A free tool call has no model, and that is no reason to count its task under none.
        name is not null or spend.total_usd <> 0 or spend.model_calls > 0 or not spend.is_complete as counts
    from spend
    join (select task_id, release, is_split from tasks) as task
        on task.task_id = spend.task_id and (not is_split or task.release = spend.release)
    where field not in ('all', 'week', 'release') or len(labelled::varchar[][]) > 0
),

-- Most tasks have one value, and are taken as they are.
shapes as (
    select
        task_id, task_release,
        min(name) as name,
        bool_and(is_wanted) and min(name) is not distinct from max(name) and count(name) in (0, count(*) filter (counts)) as is_whole
    from pieces
    group by task_id, task_release
),

shared as (
    select
        task_id, task_release, name,
        arg_min(role, (first_at, role)) as role,
        arg_min(variant, (first_at, variant)) as variant,
        arg_max(run_id, (coalesce(last_at, '-infinity'), run_id)) as run_id,
        arg_max(model, (total_usd, model)) as model,
        arg_max(attempt_outcome, (attempt_outcome <> 'open', coalesce(attempt, 0), coalesce(last_at, '-infinity'), attempt_outcome)) as own_outcome,
        bool_and(is_complete) as is_complete,
        min(first_at) as first_at,
        epoch(max(last_at) - min(first_at)) as duration_seconds,
        greatest(1, count(distinct attempt)) as attempts,
        sum(columns('_(calls|tokens)$'))::bigint,
        sum(columns('^(total|low|reconciled|estimated|tool_fees|retry|input|cache_read|cache_write|output|tools|other)_usd$')),
        case when count(high_usd) = count(*) then sum(high_usd) end as high_usd
    from pieces
    where is_wanted and task_id in (select task_id from shapes where not is_whole)
    group by task_id, task_release, name
    having bool_or(counts)
),

-- A part that is estimated bears the task's doubts as far as it holds the task's estimates, even where they are too
-- small to mark the whole task.
doubted as (
    select
        task_id,
        list_sort(list(distinct doubt)) as reasons,
        sum(less_usd) as less,
        case when count(more_usd) = count(*) then greatest(sum(more_usd), 0) end as more
    from task_doubts
    semi join shared using (task_id)
    group by task_id
),

parts as (
    select task.* exclude (is_split), name
    from tasks as task
    left join shapes on shapes.task_id = task.task_id and task_release is not distinct from task.release
    where coalesce(is_whole, coalesce(len(labelled::varchar[][]), 0) = 0)
    union all by name
    select
        shared.* exclude (task_release, own_outcome, low_usd, high_usd),
        task.release, task.labels, task.outcome_at, task.is_standing, task.first_day, task.last_at,
        -- Roles and customers share a task and its fate. Models and variants take turns at it.
        case
            when list_has_any(['model', 'variant'], list_append(list_transform(labelled::varchar[][], lambda pair: pair[1]), field))
            then own_outcome else task.outcome
        end as outcome,
        case
            when not shared.is_complete then 'unknown'
            when task.certainty = 'exact' and reasons is null then 'exact'
            else 'approximate'
        end as certainty,
        coalesce(reasons, task.doubts) as doubts,
        least(shared.low_usd, greatest(0, shared.total_usd - coalesce(round(less * (shared.estimated_usd / nullif(task.estimated_usd, 0)), 9)::decimal(38, 12), 0))) as low_usd,
        case
            when reasons is null then shared.high_usd
            when shared.high_usd is not null and more is not null
                then greatest(shared.high_usd, shared.total_usd + round(more * (shared.estimated_usd / nullif(task.estimated_usd, 0)), 9)::decimal(38, 12))
        end as high_usd,
        hit_rate(shared.input_tokens, shared.cache_read_tokens, shared.cache_write_tokens) as cache_hit_rate
    from shared
    join tasks as task on shared.task_id = task.task_id and task_release is not distinct from task.release
    left join doubted on doubted.task_id = shared.task_id and 100 * shared.estimated_usd > abs(shared.total_usd)
)

select * replace (
    case field when 'all' then 'all' when 'week' then date_trunc('week', last_at)::date::varchar when 'release' then release else name end as name
)
from parts;

create macro select_tasks(first_day := null, last_day := null, of_release := null, per_release := false, labelled := null) as table
select * exclude (name)
from task_parts('all', first_day := first_day, last_day := last_day, of_release := of_release, labelled := labelled, per_release := per_release);

create macro metrics(tasks) as table
with totals as (
    select
        name,
        count(task_id) as n,
        count(*) filter (outcome = 'accepted') as accepted,
        count(*) filter (outcome = 'rejected') as rejected,
        count(*) filter (outcome = 'failed') as failed,
        count(*) filter (outcome = 'open') as open,
        count(*) filter (certainty = 'exact') as exact,
        count(*) filter (certainty = 'approximate') as approximate,
        count(*) filter (not is_complete) as incomplete,
        count(*) filter (estimated_usd <> 0) as estimated,
        negated_percentiles(total_usd) as costs,
        max(total_usd) as max,
        -- Tasks often err together, so a group's range is its figure with all of them at one end, and then at the other.
        negated_percentiles(low_usd) as lows,
        negated_percentiles(coalesce(high_usd, case when task_id is not null then 1000000000000000 end)) as highs, -- no bound sorts last
        max(low_usd) as max_low,
        case when count(high_usd) = n then max(high_usd) end as max_high,
        case when count(high_usd) = n then coalesce(sum(high_usd), 0) end as all_high_usd,
        coalesce(list_sort(list_distinct(flatten(map_keys(histogram(doubts) filter (len(doubts) > 0))))), []) as doubts,
        stddev_samp(total_usd::double) as stdev,
        negated_percentiles(duration_seconds) as durations,
        max(duration_seconds) as max_seconds,
        coalesce(sum(total_usd) filter (outcome = 'failed'), 0) as failed_usd,
        coalesce(sum(columns('^(total|low|reconciled|estimated|tool_fees|retry|input|cache_read|cache_write|output|tools|other)_usd$')), 0),
        sum(columns('_tokens$'))::bigint
    from query_table(tasks)
    group by name
)
select
    name, n, accepted, rejected, failed, open, incomplete, estimated,
    usd_per(total_usd, n) as mean,
    -costs[1] as median,
    -costs[2] as p90,
    -costs[3] as p95,
    -costs[4] as p99,
    max,
    -- A percentile rests on the tasks at or above it.
    ['median', 'p90', 'p95', 'p99'][
        1 + (n - n // 2 >= 10)::int + (n - n * 90 // 100 >= 10)::int + (n - n * 95 // 100 >= 10)::int + (n - n * 99 // 100 >= 10)::int:
    ] as thin_percentiles,
    mean / nullif(median, 0) as skew_ratio,
    round(stdev, 9) as stdev,
    usd_per(total_usd, accepted) as cost_per_accepted,
    retry_usd / nullif(total_usd, 0) as retry_share,
    hit_rate(input_tokens, cache_read_tokens, cache_write_tokens) as cache_hit_rate,
    total_usd, reconciled_usd, estimated_usd, tool_fees_usd, retry_usd, failed_usd,
    input_usd, cache_read_usd, cache_write_usd, output_usd, tools_usd, other_usd,
    input_tokens, cache_read_tokens, cache_write_tokens, output_tokens,
    -durations[1] as median_seconds,
    -durations[3] as p95_seconds,
    max_seconds,
    exact, approximate, low_usd, all_high_usd as high_usd, doubts,
    usd_per(low_usd, n) as mean_low, usd_per(all_high_usd, n) as mean_high,
    -lows[1] as median_low, nullif(-highs[1], 1000000000000000) as median_high,
    -lows[2] as p90_low, nullif(-highs[2], 1000000000000000) as p90_high,
    -lows[3] as p95_low, nullif(-highs[3], 1000000000000000) as p95_high,
    -lows[4] as p99_low, nullif(-highs[4], 1000000000000000) as p99_high,
    max_low, max_high,
    usd_per(low_usd, accepted) as cost_per_accepted_low, usd_per(all_high_usd, accepted) as cost_per_accepted_high
from totals;

create macro metrics_by(field, first_day := null, last_day := null, of_release := null, labelled := null) as table
with grouped as (
    from task_parts(field, first_day := first_day, last_day := last_day, of_release := of_release, labelled := labelled)
    -- So that a period with no tasks still has its row.
    union all by name
    select 'all' as name where field = 'all'
    -- A misspelt label would otherwise look like one that no task has a value for.
    union all by name
    select error('Nothing has the label ' || field || '.')::varchar as name
    where field not in ('all', 'week', 'role', 'variant', 'release', 'run_id', 'model', 'task_id', 'provider', 'workspace', 'api_key')
        and not exists (from spend where labels[field] is not null)
        and not exists (from unplaced_between() where labels[field] is not null)
)
select * from metrics('grouped');

create view task_metrics as
select 'all' as field, * from metrics_by('all')
union all select 'role', * from metrics_by('role')
union all select 'variant', * from metrics_by('variant')
union all select 'release', * from metrics_by('release')
union all select 'model', * from metrics_by('model')
union all select 'week', * from metrics_by('week');

create macro gaps_between(first_day := null, last_day := null) as table
select * replace (cause::varchar as cause) from coverage_gaps where is_between(day, first_day, last_day)
union all by name
select kind as cause, day, 0::decimal(38, 12) as unattributed_usd, impact_usd, evidence, action
from id_faults
where is_between(day, first_day, null) and is_between(since_day, null, last_day);

create macro bill_totals(first_day := null, last_day := null) as table
select
    provider,
    count(billed_usd) as billed_days,
    count(*) filter (status = 'provisional') as provisional_days,
    count(*) filter (status = 'missing') as missing_days,
    sum(billed_usd) as billed_usd,
    sum(attributed_usd) filter (status <> 'missing') as attributed_usd,
    sum(unattributed_usd) filter (status <> 'missing') as unattributed_usd,
    case when count(billed_usd) > 0 then coalesce(sum(owned_usd), 0) end as owned_usd,
    (sum(unattributed_usd) - coalesce(sum(owned_usd), 0)) / nullif(sum(billed_usd), 0) as unattributed_share
from daily_reconciliation
left join (
    select provider, day, sum(unattributed_usd) as owned_usd from coverage_gaps where cause = 'owned' group by provider, day
) using (provider, day)
where is_between(day, first_day, last_day)
group by rollup (provider);
