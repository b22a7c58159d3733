-- A row per task, from `task_work`, `task_amounts` and `task_outcomes`. Those are named by the caller, because
-- `task_releases` is the same select over each release's.
with work as (
    select
        task_id,
        arg_min(role, (first_at, role)) as role,
        arg_min(variant, (first_at, variant)) as variant,
        arg_max(release, (coalesce(last_at, '-infinity'), release)) as release,
        arg_max(run_id, (coalesce(last_at, '-infinity'), run_id)) as run_id,
        min(first_at) as first_at,
        max(last_at) as last_at,
        list_unique(list(attempt)) as attempts,
        max(attempt) as last_attempt,
        sum(columns(['model_calls', 'tool_calls', 'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'output_tokens']))
    from query_table($work)
    group by task_id
),

tools as (
    select task_id, arg_min(tool, (-calls, tool)) as top_tool, max(calls) as top_tool_calls
    from (select task_id, tool, sum(tool_calls) as calls from query_table($work) where tool is not null group by all)
    group by task_id
),

spend_by_model as (
    select
        task_id,
        model_key,
        min(day) as first_day,
        max(day) as last_day,
        bool_or(usd is null) as has_unknown,
        sum(usd) filter (component is not null) as total_usd,
        sum(usd) filter (kind = 'request') as request_usd,
        sum(usd) filter (kind = 'tag') as tag_usd,
        sum(usd) filter (kind = 'usage') as usage_usd,
        sum(usd) filter (kind = 'timestamp') as timestamp_usd,
        sum(usd) filter (kind = 'low') as timestamp_low_usd,
        sum(usd) filter (kind = 'high') as timestamp_high_usd,
        sum(usd) filter (kind = 'estimate') as estimated_usd,
        sum(usd) filter (kind = 'tool_fee') as tool_fees_usd,
        sum(usd) filter (attempt < last_attempt) as retry_usd,
        sum(usd) filter (starts_with(component, 'input')) as input_usd,
        sum(usd) filter (starts_with(component, 'cache_read')) as cache_read_usd,
        sum(usd) filter (component in ('cache_write', 'cache_write_1h')) as cache_write_usd,
        sum(usd) filter (starts_with(component, 'output')) as output_usd,
        sum(usd) filter (component = 'tool_fees' or is_tool(component)) as tools_usd
    from query_table($amounts)
    left join (select task_id, last_attempt from work where attempts > 1) using (task_id)
    left join (select model, min(model_key) as model_key from prices group by model) using (model)
    where doubt is null
    group by task_id, model_key
),

spend as (
    select
        task_id,
        arg_max(model_key, (coalesce(total_usd, 0), model_key)) as model,
        min(first_day)::timestamp as first_billed_at,
        max(last_day)::timestamp as last_billed_at,
        bool_or(has_unknown) as has_unknown,
        coalesce(sum(columns('_usd$')), 0)
    from spend_by_model
    group by task_id
),

doubted as (
    select
        task_id,
        list_sort(list(distinct doubt) filter (usd is distinct from 0)) as reasons,
        sum(usd) filter (kind = 'doubted') as in_doubt,
        sum(usd) filter (kind = 'less') as less,
        sum(usd) filter (kind = 'more') as more,
        bool_or(usd is null) as is_unbounded
    from query_table($amounts)
    where doubt is not null
    group by task_id
),

-- A service spends steadily. A task can leave a trickle behind, so the first and last 2% of the dollars set no span.
steady as (
    select task_id, max(day) filter (so_far - usd < 0.98 * whole) - min(day) filter (so_far > 0.02 * whole) + 1 as steady_days
    from (
        select *, sum(usd) over (task order by day) as so_far, sum(usd) over task as whole
        from (select task_id, day, sum(usd) as usd from query_table($amounts) where kind = 'tag' group by all having sum(usd) > 0)
        window task as (partition by task_id)
    )
    group by task_id
    having 2 * max(usd) < sum(usd)
),

-- Each label has the value of the first line that gives it.
labelled as (
    select task_id, list_reduce(list(labels order by first_at desc nulls first, labels desc), lambda later, earlier: json_merge_patch(later, earlier)) as logged_labels
    from (select task_id, labels, min(first_at) as first_at from query_table($work) where labels is not null group by all)
    group by task_id
),

verdicts as (
    select task_id, outcome, timestamp as outcome_at, labels as outcome_labels, role, variant, release, run_id
    from query_table($outcomes)
    qualify row_number() over (
        partition by task_id order by counts_at desc, timestamp nulls last, read_order desc
    ) = 1
)

select
    task_id,
    coalesce(work.role, verdicts.role, 'agent') as role,
    coalesce(work.variant, verdicts.variant) as variant,
    coalesce(work.release, verdicts.release) as release,
    coalesce(work.run_id, verdicts.run_id) as run_id,
    if(outcome_labels is null, logged_labels, json_merge_patch(coalesce(logged_labels, '{}'), outcome_labels))::varchar as own_labels,
    as_labels(own_labels) as labels,
    null::varchar as provider, null::varchar as workspace, null::varchar as api_key,  -- for lookups to find none of
    model,
    coalesce(outcome, 'open') as outcome,
    outcome_at,
    coalesce(steady_days >= if(verdicts.outcome is null, 7, 28) and 2 * tag_usd > total_usd, false) as is_standing,
    least(work.first_at, first_billed_at)::date as first_day,
    coalesce(first_at, first_billed_at) as first_at,
    coalesce(last_at, last_billed_at) as last_at,
    epoch(work.last_at - work.first_at) as duration_seconds,
    coalesce(attempts, 1) as attempts,
    last_attempt,
    coalesce(model_calls, 0) as model_calls,
    coalesce(tool_calls, 0) as tool_calls,
    top_tool,
    top_tool_calls,
    input_tokens,
    cache_read_tokens,
    cache_write_tokens,
    output_tokens,
    hit_rate(input_tokens, cache_read_tokens, cache_write_tokens) as cache_hit_rate,
    coalesce(columns('_usd$'), 0),
    coalesce(total_usd - estimated_usd - tool_fees_usd, 0) as reconciled_usd,
    coalesce(total_usd - input_usd - cache_read_usd - cache_write_usd - output_usd - tools_usd, 0) as other_usd,
    not coalesce(has_unknown, false) as is_complete,
    certainty_of(
        coalesce(total_usd, 0), coalesce(in_doubt, 0), coalesce(less, 0), if(is_unbounded, null, coalesce(more, 0)), is_complete
    ) as judged,
    judged['certainty'] as certainty,
    judged['low_usd'] as low_usd,
    judged['high_usd'] as high_usd,
    if(certainty = 'exact', [], coalesce(reasons, [])) as doubts
from work
full join spend using (task_id)
left join tools using (task_id)
left join doubted using (task_id)
left join steady using (task_id)
left join labelled using (task_id)
left join verdicts using (task_id)
