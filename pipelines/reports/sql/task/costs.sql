-- What a task's total_usd is made of: one row per bill line, estimate or tool, and attempt.
-- `usd` is null where the cost is unknown.
with own as (
    select provider, day, line_id, api_key_id, attempt, method, sum(allocated_usd) as usd
    from allocations
    where task_id = $task_id
    group by all
),

billed as (
    select
        'billed' as kind, provider, day, attempt, method, model, component, usd, line_id, line_item,
        billed_usd as line_usd, status, service_tier,
        coalesce(scope_name, scope_id) as scope,
        coalesce(api_key_name, own.api_key_id, ledger.api_key_id) as api_key
    from own
    join ledger using (provider, day, line_id)
    left join (select provider, day, status from daily_reconciliation) using (provider, day)
),

unbilled as (
    select
        if(component = 'tool_fees', 'tool_fee', 'estimated') as kind,
        provider, day, attempt, model, component, reason, estimated_usd as usd
    from estimates
    where task_id = $task_id
        -- task_spend decides which estimates count toward a task.
        and exists (
            from task_spend as spend
            where spend.task_id = $task_id
                and spend.day is not distinct from estimates.day
                and spend.provider is not distinct from estimates.provider
                and spend.component is not distinct from estimates.component
        )
),

costs as (
    from billed
    union all by name
    from unbilled
    union all by name
    select 'tool_fee' as kind, day, attempt, tool, sum(tool_fees_usd) as usd
    from tool_calls
    where task_id = $task_id and tool_fees_usd <> 0
    group by all
)

select
    kind, provider, day, attempt, model, component, usd, method, line_id, line_item, line_usd, status,
    service_tier, scope, api_key, reason, tool
from costs
order by kind, usd desc nulls first, day, provider, line_id, attempt, model, component, api_key, method, reason, tool;
