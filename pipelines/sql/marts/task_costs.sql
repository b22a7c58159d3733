-- Work out again every task that a changed day or outcome touches, over all its days.
create temp table tasks as
select task_id from touched_tasks
union select task_id from call_groups where filed_day(day) in (from target_days)
union select task_id from activity where filed_day(day) in (from target_days)
union select task_id from tool_calls where filed_day(day) in (from target_days)
union select task_id from allocations where day in (from target_days);

delete from task_costs where task_id in (from tasks);

insert into task_costs by name
with steps as (
    select
        task_id, attempt, role, variant, release, run_id, first_at, last_at, calls as model_calls,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens
    from call_groups
    union all by name
    select
        task_id, attempt, role, variant, release, run_id, timestamp as first_at, timestamp as last_at,
        is_model_call::int as model_calls
    from activity
    union all by name
    select task_id, attempt, role, variant, release, run_id, first_at, last_at, calls as tool_calls
    from tool_calls
),

work as (
    select
        task_id,
        arg_min(role, (first_at, role)) as role,
        arg_min(variant, (first_at, variant)) as variant,
        arg_max(release, (coalesce(last_at, '-infinity'), release)) as release,
        arg_max(run_id, (coalesce(last_at, '-infinity'), run_id)) as run_id,
        min(first_at) as first_at,
        max(last_at) as last_at,
        count(distinct attempt) as attempts,
        max(attempt) as last_attempt,
        sum(columns(['model_calls', 'tool_calls', 'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'output_tokens']))
    from steps
    semi join tasks using (task_id)
    group by task_id
),

-- Dollars placed by tag or by time already pay for the task's undated calls to that provider.
placed_whole as (
    select distinct task_id, provider from allocations semi join tasks using (task_id) where method in ('tag', 'timestamp')
),

amounts as (
    select task_id, attempt, day, method, allocated_usd as reconciled_usd
    from allocations
    union all by name
    select task_id, low_usd as timestamp_low_usd, high_usd as timestamp_high_usd from timestamp_ranges
    union all by name
    select
        task_id,
        attempt,
        if(component = 'tool_fees', null, estimated_usd) as estimated_usd,
        if(component = 'tool_fees', estimated_usd, null) as tool_fees_usd,
        estimated_usd is null as is_unknown
    from estimates
    anti join placed_whole
        on (placed_whole.task_id, placed_whole.provider) = (estimates.task_id, estimates.provider)
        and day is null and component <> 'tool_fees'
    union all by name
    select task_id, attempt, tool_fees_usd from tool_calls
),

spend as (
    select
        task_id,
        min(day)::timestamp as first_billed_at,
        max(day)::timestamp as last_billed_at,
        coalesce(sum(columns(['reconciled_usd', 'estimated_usd', 'tool_fees_usd', 'timestamp_low_usd', 'timestamp_high_usd'])), 0),
        sum(reconciled_usd) filter (method = 'request') as request_usd,
        sum(reconciled_usd) filter (method = 'tag') as tag_usd,
        sum(reconciled_usd) filter (method = 'usage') as usage_usd,
        sum(reconciled_usd) filter (method = 'timestamp') as timestamp_usd,
        coalesce(sum(coalesce(reconciled_usd, estimated_usd, tool_fees_usd)) filter (attempt < last_attempt), 0) as retry_usd,
        bool_or(is_unknown) as has_unknown
    from amounts
    semi join tasks using (task_id)
    left join (select task_id, last_attempt from work) using (task_id)
    group by task_id
),

-- An outcome with no time counts as later than those above it in its file, and earlier than those below.
timed_outcomes as (
    select
        *,
        coalesce(timestamp, min(timestamp) over (
            partition by task_id, source_file order by source_line rows between current row and unbounded following
        ), 'infinity') as counts_at
    from outcomes
    semi join tasks using (task_id)
    where outcome is not null
),

verdicts as (
    select task_id, outcome, role, variant, release, run_id
    from timed_outcomes
    left join log_order using (source_file)
    qualify row_number() over (
        partition by task_id order by counts_at desc, last_log_id desc, source_line desc, outcome
    ) = 1
)

select
    task_id,
    coalesce(work.role, verdicts.role, 'agent') as role,
    coalesce(work.variant, verdicts.variant) as variant,
    coalesce(work.release, verdicts.release) as release,
    coalesce(work.run_id, verdicts.run_id) as run_id,
    coalesce(outcome, 'open') as outcome,
    coalesce(first_at, first_billed_at) as first_at,
    coalesce(last_at, last_billed_at) as last_at,
    coalesce(attempts, 1) as attempts,
    coalesce(model_calls, 0) as model_calls,
    coalesce(tool_calls, 0) as tool_calls,
    input_tokens,
    cache_read_tokens,
    cache_write_tokens,
    output_tokens,
    coalesce(columns('_usd$'), 0),
    coalesce(reconciled_usd + estimated_usd + tool_fees_usd, 0) as total_usd,
    not coalesce(has_unknown, false) as is_complete
from work
full join spend using (task_id)
left join verdicts using (task_id);
