-- The views and table macros that define each metric. schemas/metrics.py says what a row of each is.
create view standing_spend as
select
    task_id,
    day,
    coalesce(sum(usd) filter (kind not in ('estimate', 'tool_fee')), 0) as reconciled_usd,
    coalesce(sum(usd) filter (kind = 'estimate'), 0) as estimated_usd,
    coalesce(sum(usd) filter (kind = 'tool_fee'), 0) as tool_fees_usd,
    coalesce(sum(usd), 0) as total_usd
from task_spend
semi join (select task_id from task_costs where is_standing) using (task_id)
group by task_id, day;

create macro select_tasks(first_day := null, last_day := null, of_release := null, per_release := false) as table
select *
from (
    select * from task_costs where of_release is null and not per_release
    union all
    select *
    from (select * from task_costs anti join task_releases using (task_id) union all select * from task_releases)
    where of_release is null and per_release or release = of_release
)
where not is_standing and is_between(last_at::date, first_day, last_day);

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
        coalesce(list_sort(list_distinct(flatten(list(distinct doubts) filter (len(doubts) > 0)))), []) as doubts,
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

create macro metrics_by(field, first_day := null, last_day := null, of_release := null) as table
with grouped as (
    select
        case field
            when 'all' then 'all'
            when 'role' then role
            when 'variant' then variant
            when 'release' then release
            when 'model' then model
            when 'week' then date_trunc('week', last_at)::date::varchar
            else error('Group by all, role, variant, release, model or week.')
        end as name,
        *
    from select_tasks(first_day := first_day, last_day := last_day, of_release := of_release, per_release := field = 'release')
    -- So that a period with no tasks still has its row.
    union all by name
    select 'all' as name where field = 'all'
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
    sum(unattributed_usd) / nullif(sum(billed_usd), 0) as unattributed_share
from daily_reconciliation
where is_between(day, first_day, last_day)
group by rollup (provider);
