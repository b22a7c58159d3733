-- A row per kind of call that names no task, and bill line or reason that it is on none.
-- Empty without rows in: call_groups where task_id is null; activity where task_id is null; tool_calls where task_id is null
with callers as (
    select caller_of(logged, model) as caller_id, role, variant, release, run_id, labels, bool_or(has_counts) as has_counts
    from (
        select *, true as has_counts from call_groups
        union all by name select *, false as has_counts from activity
        union all by name select *, true as has_counts from tool_calls
    ) as logged
    where task_id is null and is_among(day, 'context_days')
    group by caller_of(logged, model), role, variant, release, run_id, labels
),

amounts as materialized (
    select *, row_number() over () as amount_id
    from (
        select
            provider, day, line_id, component, model, workspace, api_key, api_key_id, owner_labels, caller_id, reason,
            coalesce(sum(allocated_usd), 0) as reconciled_usd,
            coalesce(sum(coalesce(allocated_usd, estimated_usd)), 0) as total_usd,
            count(coalesce(allocated_usd, estimated_usd)) = count(*) as is_complete
        from (
            from allocations where caller_id is not null
            union all by name
            select * exclude (component) from estimates
            union all by name
            select day, task_id, caller_id, 'logged_fee' as reason, tool_fees_usd as estimated_usd from tool_calls where tool_fees_usd <> 0
        )
        where task_id is null and is_among(day, 'target_days')
        group by all
    )
),

-- A doubt that is a reason to estimate is borne by those estimates, and any other by all the day's dollars.
bearers as (
    select amount_id, total_usd, doubts.*
    from amounts
    join task_doubts as doubts on doubts.provider is not distinct from amounts.provider and doubts.day is not distinct from amounts.day
    where task_id is null
    qualify reason = doubt or bool_or(reason = doubt) over (partition by doubts.provider, doubts.day, doubt) is not true
),

doubted as (
    select amount_id, sum(round(columns('^(doubted|less|more)_usd$') * portion, 9)::decimal(38, 12)) as '\0', count(more_usd) = count(*) as is_bounded
    from (select *, coalesce(abs(total_usd) / nullif(sum(abs(total_usd)) over (partition by provider, day, doubt), 0), 1) as portion from bearers)
    group by amount_id
)

select
    amounts.* replace (coalesce(model_key, amounts.model) as model),
    null::varchar as task_id, role, variant, release, run_id,
    as_labels(callers.labels) as labels,
    as_labels(callers.labels) as logged_labels,
    line_id is not null and has_counts is false as is_fitted,
    certainty_of(total_usd, coalesce(doubted_usd, 0), coalesce(less_usd, 0), if(not is_bounded, null, coalesce(more_usd, 0)), is_complete) as span,
    -- Steps that were placed by time may have had any part of their line.
    if(is_fitted, least(0, total_usd), span['low_usd']) as low_usd,
    if(is_fitted, greatest(billed_usd, total_usd), span['high_usd']) as high_usd
from amounts
left join callers using (caller_id)
left join doubted using (amount_id)
left join (select provider, day, line_id, billed_usd from ledger) using (provider, day, line_id)
left join (select model, min(model_key) as model_key from prices group by model) using (model)
