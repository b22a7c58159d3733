-- A row per task, provider, day and reason that its cost is in doubt. The calls that name no task count as one.
with doubts as (
    select provider, claim.day, task_id, doubt, columns('^(doubted|less|more)_usd$') * (attempt_units.units / matched_claims.units) as '\0'
    from (
        -- Added up first, because one claim can be on thousands of charges and of attempts.
        select
            claim_id, day, doubt,
            steady_sum(greatest(0, doubted_usd)) as doubted_usd,
            steady_sum(greatest(0, less_usd)) as less_usd,
            steady_sum(greatest(0, more_usd)) as more_usd
        from doubted_claims
        group by claim_id, day, doubt
    ) as claim
    join matched_claims using (claim_id)
    join attempt_units using (terms_id, component)
    union all by name
    select provider, day, task_id, reason as doubt, 0 as doubted_usd, 0 as less_usd, null as more_usd
    from estimates
    where estimated_usd is null and is_among(day, 'target_days')
    union all by name
    select provider, day, task_id, reason as doubt, estimated_usd as doubted_usd, (1 - least_rate(provider)) * estimated_usd as less_usd, 0 as more_usd
    from estimates
    where reason = 'undated_calls' and is_among(day, 'target_days')
    union all by name
    select
        provider, day, task_id, 'fitted_by_time' as doubt,
        allocated_usd as doubted_usd, allocated_usd - low_usd as less_usd, high_usd - allocated_usd as more_usd
    from timestamp_ranges
    where day in (from target_days)
    union all by name
    -- Steps may have been in a batch, which is billed hours later. They may have cost what no call claims of their key's.
    select step.provider, step.day, task_id, 'fitted_by_time' as doubt, 0 as doubted_usd, 0 as less_usd, least(sum(left_usd), usual_step_limit() * any_value(steps)) as more_usd
    from (select distinct provider, day, api_key_id, task_id from timestamp_allocations join matched_charges using (charge_id)) as step
    join (
        select provider, day, api_key_id, sum(pico - covered_pico) / 1e12 as left_usd
        from matched_charges
        where service_tier = 'batch' and pico > covered_pico
        group by all
    ) as batch on batch.provider = step.provider and agree(batch.api_key_id, step.api_key_id) and batch.day - step.day in (0, 1)
    join (select day as step_day, task_id, sum(steps) as steps from step_results where not is_lost group by all) using (task_id)
    where step_day = step.day
    group by step.provider, step.day, task_id
    union all by name
    -- On a bill with no units, what counted calls were given too much was the steps' to have.
    select step.provider, step.day, task_id, 'inferred_units' as doubt, 0 as doubted_usd, 0 as less_usd, least(any_value(freed_usd), usual_step_limit() * sum(steps)) as more_usd
    from (select distinct provider, day, task_id from timestamp_allocations join matched_charges using (charge_id)) as step
    join (
        select provider, day, steady_sum(covered_pico / 1e12 * (1 - least_factor)) as freed_usd
        from doubted_charges
        join matched_charges using (charge_id)
        where doubt = 'inferred_units'
        group by all
    ) using (provider, day)
    join (select day, task_id, steps from step_results) using (day, task_id)
    group by step.provider, step.day, task_id
    union all by name
    select provider, day, task_id, 'possible_copies' as doubt, list_usd as doubted_usd, list_usd as less_usd, 0 as more_usd
    from copies
    where not is_dropped and original_source is not null and list_usd is not null and is_among(day, 'target_days')
    union all by name
    select provider, day, task_id, 'possible_copies' as doubt, 0 as doubted_usd, 0 as less_usd, list_usd as more_usd
    from copies
    where is_unproven and list_usd is not null and day in (from target_days)
    union all by name
    -- Tools have no ids. Two logs in which an attempt starts on a tool at the same instant may be one log and its copy.
    select day, task_id, 'possible_copies' as doubt, sum(fees_usd) - max(fees_usd) as doubted_usd, doubted_usd as less_usd, 0 as more_usd
    from (
        select day, task_id, attempt, tool, source_file, min(first_at) as first_at, sum(tool_fees_usd) as fees_usd
        from tool_calls
        where tool_fees_usd > 0 and is_among(day, 'target_days')
        group by all
    )
    group by day, task_id, attempt, tool, first_at
    having count(*) > 1
    union all by name
    -- Copies that name different tasks: either may be the one that was billed.
    select
        provider, day, if(is_original, original_task, task_id) as task_id, 'possible_copies' as doubt,
        0 as doubted_usd, if(is_original, list_usd, 0) as less_usd, if(is_original, 0, list_usd) as more_usd
    from copies, unnest([false, true]) as sides(is_original)
    where is_dropped and copies.task_id <> original_task and list_usd is not null and day in (from target_days)
        and (not is_original or ends_with(log_source, '(native)'))
    union all by name
    -- Steps that name no key may be on another task's tagged one, which nothing is fitted to.
    select tag.provider, tag.day, task_id, 'shared_tag' as doubt, 0 as doubted_usd, 0 as less_usd, least(any_value(rest_usd), usual_step_limit() * sum(steps)) as more_usd
    from (select provider, day, sum(rest_usd) as rest_usd from tag_rests group by all) as tag
    join step_results as step on step.day = tag.day and agree(step.provider, tag.provider)
    where names_no_key and is_placed
    group by tag.provider, tag.day, task_id
    union all by name
    select * replace (greatest(0, less_usd) as less_usd), 'shared_tag' as doubt, 0 as doubted_usd from doubted_tags
    union all by name
    select *, 'rounded_bill' as doubt, 0 as doubted_usd from rounded_rests
    union all by name
    from doubted_calls
    union all by name
    select *, 'unread_lines' as doubt, 0 as doubted_usd, 0 as less_usd from doubted_lines
    union all by name
    select provider, day, task_id, 'unknown_fee' as doubt, 0 as doubted_usd, 0 as less_usd, null as more_usd
    from calls
    where has_bad_fee and tool_fees_usd is null and is_among(day, 'target_days')
)

select
    provider, day, task_id, doubt,
    sum(round(columns(['doubted_usd', 'less_usd']), 9)::decimal(38, 12)) as '\0',
    if(count(more_usd) = count(*), sum(round(more_usd, 9)::decimal(38, 12)), null) as more_usd
from doubts
group by provider, day, task_id, doubt
