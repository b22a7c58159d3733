-- A row per attempt, day, kind of call, and model and key that were billed. `costs` has the batch's rows of `task_costs`.
with amounts as (
    select
        task_id, attempt, day, provider, caller_id, model as billed_model, workspace, api_key,
        count(usd) = count(*) as is_complete,
        sum(usd) as total_usd,
        sum(usd) filter (kind = 'estimate') as estimated_usd,
        sum(usd) filter (kind = 'tool_fee') as tool_fees_usd,
        sum(usd) filter (starts_with(component, 'input')) as input_usd,
        sum(usd) filter (starts_with(component, 'cache_read')) as cache_read_usd,
        sum(usd) filter (component in ('cache_write', 'cache_write_1h')) as cache_write_usd,
        sum(usd) filter (starts_with(component, 'output')) as output_usd,
        sum(usd) filter (component = 'tool_fees' or is_tool(component)) as tools_usd
    from task_spend
    semi join tasks using (task_id)
    where in_batch_days(day)
    group by task_id, attempt, day, provider, caller_id, model, workspace, api_key
),

work as (
    select
        task_id, attempt, day, provider, caller_id,
        any_value(columns(['role', 'variant', 'release', 'run_id', 'labels', 'model'])),
        min(first_at) as first_at,
        max(last_at) as last_at,
        sum(columns(['model_calls', 'tool_calls', 'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'output_tokens']))
    from task_work
    group by task_id, attempt, day, provider, caller_id
),

callers as (
    select task_id, caller_id, any_value(columns(['role', 'variant', 'release', 'run_id', 'labels', 'model'])) from work group by task_id, caller_id
),

-- The counts go with the dearest of the calls' rows of dollars.
parts as (
    select
        coalesce(paid.task_id, work.task_id) as task_id,
        coalesce(paid.attempt, work.attempt) as attempt,
        coalesce(paid.day, work.day) as day,
        coalesce(paid.provider, work.provider) as provider,
        coalesce(paid.caller_id, work.caller_id) as caller_id,
        paid.* exclude (task_id, attempt, day, provider, caller_id),
        work.* exclude (task_id, attempt, day, provider, caller_id, role, variant, release, run_id, labels, model)
    from (
        select *, row_number() over (
            partition by task_id, attempt, day, provider, caller_id order by total_usd desc, billed_model, workspace, api_key
        ) as place
        from amounts
    ) as paid
    full join (select *, 1 as place from work) as work
        on paid.task_id = work.task_id and paid.attempt = work.attempt and paid.caller_id = work.caller_id and paid.place = work.place
        and paid.day is not distinct from work.day and paid.provider is not distinct from work.provider
)

select
    parts.* exclude (total_usd, estimated_usd, tool_fees_usd, input_usd, cache_read_usd, cache_write_usd, output_usd, tools_usd)
        replace (coalesce(model_calls, 0) as model_calls, coalesce(tool_calls, 0) as tool_calls, coalesce(is_complete, true) as is_complete),
    coalesce(callers.role, task.role) as role,
    coalesce(callers.variant, task.variant) as variant,
    coalesce(callers.release, task.release) as release,
    coalesce(callers.run_id, task.run_id) as run_id,
    model_key as model,
    case
        when callers.labels is null or callers.labels = own_labels then task.labels
        else as_labels(json_merge_patch(coalesce(own_labels, '{}'), callers.labels))
    end as labels,
    coalesce(columns('_usd$'), 0),
    coalesce(total_usd, 0) - coalesce(estimated_usd, 0) - coalesce(tool_fees_usd, 0) as reconciled_usd,
    coalesce(total_usd, 0) - list_sum([0, input_usd, cache_read_usd, cache_write_usd, output_usd, tools_usd]) as other_usd,
    -- A part has its share of its task's range.
    coalesce(parts.total_usd, 0) as own,
    if(task_total = 0, 1, own / task_total) as portion,
    if(certainty = 'exact', own, own - round((task_total - task_low) * portion, 9)::decimal(38, 12)) as low_usd,
    if(certainty = 'exact', own, own + round((task_high - task_total) * portion, 9)::decimal(38, 12)) as high_usd,
    coalesce(try_outcome, outcome) as attempt_outcome,
    certainty,
    doubts,
    if(parts.attempt < last_attempt, coalesce(total_usd, 0), 0) as retry_usd,
    hit_rate(input_tokens, cache_read_tokens, cache_write_tokens) as cache_hit_rate
from parts
left join callers using (task_id, caller_id)
join (
    select
        task_id, role, variant, release, run_id, own_labels, labels, last_attempt, outcome, certainty, doubts,
        total_usd as task_total, low_usd as task_low, high_usd as task_high
    from costs
) as task using (task_id)
left join tries
    on tries.task_id = parts.task_id and tries.attempt = parts.attempt
    and tries.variant is not distinct from coalesce(callers.variant, task.variant)
    and tries.release is not distinct from coalesce(callers.release, task.release)
left join (select model as spelling, min(model_key) as model_key from prices group by model) on spelling = coalesce(billed_model, callers.model)
