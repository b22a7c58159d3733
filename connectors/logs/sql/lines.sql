-- Any format's `parsed` lines, checked and typed. A rejected line keeps its place, time and task, and nothing else.
-- Counts come from `used`, which usage.sql makes, or else from the line's own fields. Binding is deferred to happen once.
create or replace temp macro is_count(value) as value is null or (value between 0 and 1e12 and value = floor(value));

create or replace temp macro is_refusal(error, output) as case when error is not null then
    coalesce(output, 0) = 0 and not regexp_matches(error, '(?i)time(d)?.?out')
    and regexp_matches(error, '(?i)(^|[^\w.])[45]29(\.0)?($|[^\w.]|\.(\s|$))|rate.?limit|overloaded|throttl')
end;

create or replace temp view new_lines with (defer_binding) as
with cast_lines as (
    select
        * replace (
            -- A request that was turned away is not billed, whatever its logger guessed that the prompt came to.
            if(kind = 'call' and is_refusal(error, coalesce(used.output_tokens, number(output_tokens))), 'event', kind) as kind,
            label(task_id) as task_id,
            number(attempt) as attempt,
            number(label(requests)) as requests,
            if(has_counts, used.input_tokens, number(input_tokens)) as input_tokens,
            if(has_counts, used.cache_read_tokens, number(cache_read_tokens)) as cache_read_tokens,
            if(has_counts, used.cache_write_tokens, number(cache_write_tokens)) as cache_write_tokens,
            if(has_counts, used.cache_write_1h_tokens, number(cache_write_1h_tokens)) as cache_write_1h_tokens,
            if(has_counts, used.output_tokens, number(output_tokens)) as output_tokens,
            coalesce(used.web_search_requests, number(web_search_requests)) as web_search_requests,
            lower(if(service_tier = 'batch', 'batch', coalesce(used.service_tier, service_tier))) as service_tier,
            coalesce(used.speed, speed) as speed,
            coalesce(used.inference_geo, inference_geo) as inference_geo
        ),
        task_id as given_task_id,
        timestamp between timestamp '2020-01-01' and (current_date + 3660)::timestamp as is_plausible,
        case when tool_fees_usd <> '' then coalesce(try_cast(tool_fees_usd as decimal(18, 12)), -1) end as fees
    from parsed
),

judged as (
    select
        *,
        case
            when fault is not null then fault
            when problem is not null then problem
            when kind is null then 'the line has no model, tokens, action, tool or outcome'
            when not is_plausible then 'timestamp is not an ISO 8601 or Unix time from 2020 to ten years ahead'
            when not is_count(input_tokens) then 'input tokens, less any cached ones, are not a whole number from 0'
            when not is_count(output_tokens) then 'output tokens are not a whole number from 0'
            when not (is_count(cache_read_tokens) and is_count(cache_write_tokens) and is_count(cache_write_1h_tokens))
                then 'cache tokens are not a whole number from 0'
            when cache_write_1h_tokens > cache_write_tokens
                then 'cache_write_1h_tokens is more than cache_write_tokens, which includes it'
            when not is_count(web_search_requests) then 'web_search_requests is not a whole number from 0'
            when kind = 'call' and not is_count(requests) then 'requests is not a whole number from 0'
            when not is_count(attempt) then 'attempt is not a whole number from 0'
            when fees < 0 and kind <> 'call' then 'tool_fees_usd is not an amount from 0 to 999,999'
            when task_id is null and trim(given_task_id) <> ''
                then 'task_id is an object, a list or more than 1,000 bytes'
            when kind = 'outcome' and (task_id is null or label(result) is null)
                then 'an outcome needs a task_id and a result'
        end as reason
    from cast_lines
),

checked as (
    select
        *,
        reason is null as is_good,
        is_good and kind = 'call' as is_call,
        is_call and coalesce(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens) is not null
            as has_usage
    from judged
),

typed as (
    select
        log_id,
        log_head,
        source_file,
        source_line,
        reason,
        if(is_good, kind, 'rejected') as kind,
        if(is_good, label(trace_id), null) as trace_id,
        if(is_good, label(span_id), null) as span_id,
        if(is_good, label(parent_span_id), null) as parent_span_id,
        task_rank::bigint as task_rank,
        revision::bigint as revision,
        getvariable('log_source')::varchar as log_source,
        if(is_plausible, timestamp, null) as timestamp,
        if(is_good or kind is distinct from 'outcome', task_id, null) as task_id,
        if(is_good, coalesce(attempt, 1), 1)::bigint as attempt,
        if(is_good, coalesce(label(role), label(agent)), null) as role,
        if(is_good, label(run_id), null) as run_id,
        if(is_good, label(variant), null) as variant,
        if(is_good, label(release), null) as release,
        if(is_good, labels, null) as labels,
        if(is_good, coalesce(label(provider), getvariable('source_provider')), null) as provider,
        label(provider) is not null as names_provider,
        if(is_good, label(model), null) as model,
        if(is_good, label(scope_id), null) as scope_id,
        if(is_good, label(api_key_id), null) as api_key_id,
        getvariable('source_scopes')::varchar as source_scopes,
        getvariable('source_keys')::varchar as source_keys,
        getvariable('is_subscription')::boolean as is_subscription,
        case
            when not (is_call or (is_good and kind = 'tool')) then null
            when strlen(request_id) < 10 and lower(request_id) in ('-', 'none', 'null', 'nan', 'n/a', 'unknown', 'undefined')
                then null
            else label(request_id)
        end as request_id,
        case when is_call and service_tier is not null then
            case service_tier
                when 'standard' then 'standard'
                when 'auto' then null
                when 'default' then 'standard'
                when 'fast' then 'priority'
                when 'on_demand' then 'standard'
                when 'on_demand_flex' then 'flex'
                when 'on_demand_priority' then 'priority'
                when 'traffic_type_unspecified' then null
                else label(service_tier)
            end
        end as service_tier,
        if(is_call, replace(lower(label(speed)), 'normal', 'standard'), null) as speed,
        if(is_call, nullif(lower(label(inference_geo)), 'not_available'), null) as inference_geo,
        if(has_usage, coalesce(input_tokens, 0), null)::bigint as input_tokens,
        if(has_usage, coalesce(cache_read_tokens, 0), null)::bigint as cache_read_tokens,
        if(has_usage, coalesce(cache_write_tokens, cache_write_1h_tokens, 0), null)::bigint as cache_write_tokens,
        if(has_usage, cache_write_1h_tokens, null)::bigint as cache_write_1h_tokens,
        if(has_usage, coalesce(output_tokens, 0), null)::bigint as output_tokens,
        if(is_call, web_search_requests, null)::bigint as web_search_requests,
        if(has_usage and has_counts, used.media_tokens, null) as media_tokens,
        case when is_call then coalesce(used.doubt, doubt, case
            when has_usage and error is not null then 'it failed, and may not have been billed as it was counted'
        end) end as usage_doubt,
        if(is_call and lower(shared_worker) = 'true', true, null) as has_shared_worker,
        if(is_call and fees < 0, true, null) as has_bad_fee,
        if(has_usage, greatest(if(requests > 1, requests, null), if(has_counts, used.summed_prompts, null)), null)::bigint
            as summed_prompts,
        if(is_good and fees >= 0, fees, null)::decimal(38, 12) as tool_fees_usd,
        if(is_good, label(tool), null) as tool,
        if(is_good and kind = 'outcome', left(label(result), 64), null) as result
    from checked
)

select *, timestamp::date as day from typed;
