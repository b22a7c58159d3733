-- A row per model call of some tasks, at the rates that its attempt was billed: what it paid again for a prefix, and
-- what each fix would have saved. Savings, findings and the dearest tasks' reasons all read this. See docs/savings.md.
create or replace macro call_waste(tasks, since_day := null, until_day := null) as table
with logged as (
    select
        task_id, attempt, role, variant, release, provider, day, model, service_tier, speed, inference_geo, above_tokens,
        is_subscription, timestamp, source_line, input_tokens as uncached, cache_read_tokens as reads,
        cache_write_tokens as writes, coalesce(cache_write_1h_tokens, 0) as long_writes, output_tokens,
        uncached + reads + writes as prompt,
        summed_prompts is not null or prompt > 2000000 as is_total, -- of several calls: no context window holds more
        not is_total and usage_doubt is null and has_shared_worker is null and service_tier is distinct from 'batch' as is_comparable -- a batch has no order
    from calls
    where task_id in (select task_id from query_table(tasks)) and (day is null or is_between(day, since_day, until_day))
    union all by name
    select task_id, attempt, role, timestamp, source_line, false as is_total, false as is_comparable
    from activity
    where is_model_call and task_id in (select task_id from query_table(tasks))
),

listed as (
    select
        provider, day, model, service_tier, speed, inference_geo, above_tokens,
        min(model_key) as model_key,
        max(input_usd)::double as input_rate,
        max(cache_read_usd)::double as read_rate,
        max(coalesce(cache_write_usd, input_usd))::double as write_rate,
        max(coalesce(cache_write_1h_usd, cache_write_usd, input_usd))::double as long_rate,
        max(output_usd)::double as output_rate
    from prices
    group by all
),

-- A run is an attempt's calls to one model in one role. Each call is set against the one before it in its run.
linked as materialized (
    select
        hash(task_id, attempt, role, variant, release, call.provider, model_key, is_comparable) as run,
        task_id, attempt, role, call.provider, model_key as model, call.service_tier, is_subscription, is_total, is_comparable,
        timestamp, source_line, uncached, reads, writes, long_writes, prompt, input_rate, read_rate, write_rate, long_rate,
        uncached * input_rate + (writes - long_writes) * write_rate + long_writes * long_rate as fresh_list,
        reads * coalesce(read_rate, input_rate) as read_list,
        output_tokens * output_rate as output_list,
        lag(prompt) over in_order as prefix,
        lag(reads + writes) over in_order > 0 as was_cached,
        (epoch_ms(timestamp) - lag(epoch_ms(timestamp)) over in_order) / 1000 as pause,
        lag(output_tokens) over in_order - output_tokens as less_output,
        case when pause < 300 then pause / nullif(output_tokens, 0) end as token_seconds,
        -- Caches work in blocks, so a small shortfall is no miss. Nor is a trimmed prompt, or one too short to cache.
        case when prompt >= prefix and prefix >= 1024 and prefix - reads > 256 then prefix - reads else 0 end as resent,
        2 * prompt <= 3 * prefix as is_step, -- a leap is as likely a new prompt
        -- Signs of other conversations in the run: the prompt shrank, or what it read is an earlier prompt.
        coalesce(prompt < prefix, false) as is_shorter,
        resent > 0 and reads > 0 and least(
            abs(reads + 64 - lag(prompt, 2) over in_order),
            abs(reads + 64 - lag(prompt, 3) over in_order),
            abs(reads + 64 - lag(prompt, 4) over in_order)
        ) <= 64 as is_behind,
        reads > prefix + lag(output_tokens) over in_order + 256
            or 4 * prompt < 3 * prefix and reads > greatest(0, first(prompt) over in_order - 128) as is_return
    from logged as call
    left join listed as price
        on price.model = call.model and price.above_tokens = call.above_tokens
        and price.provider is not distinct from call.provider and price.day is not distinct from call.day
        and price.service_tier is not distinct from call.service_tier and price.speed is not distinct from call.speed
        and price.inference_geo is not distinct from call.inference_geo
    window in_order as (
        partition by hash(task_id, attempt, role, variant, release, call.provider, model_key, is_comparable)
        order by timestamp, source_line, prompt rows unbounded preceding
    )
),

runs as (
    select
        run,
        any_value(task_id) as task_id, any_value(attempt) as attempt, any_value(model) as model,
        count(*) as run_calls,
        4 * count(*) filter (is_shorter) + 2 * count(*) filter (is_behind) > count(prefix) as is_scattered,
        coalesce(bool_or(is_return), false) as is_branched,
        -- One miss may be a compaction or a subagent that came out longer than the last prompt. Those as often come out shorter.
        count(*) filter (resent > 0 and is_step) > 1 + 2 * count(*) filter (is_shorter) as keeps_missing,
        coalesce(max(pause) > 0, false) as has_times,
        -- The run's fastest pace. Where a log stamps each call's start, gaps do not follow the output, and this tends to 0.
        least(coalesce(min(token_seconds), 0), 0.05) as pace,
        2 * sum(long_writes) > sum(writes) as is_long_lived,
        -- Where writes are charged for, history that is sent as plain input was never marked for caching.
        sum(reads + writes) = 0 or bool_or(write_rate > input_rate) and sum(resent) > 2 * sum(least(resent, writes)) as is_off,
        sum(fresh_list) as fresh_lists, sum(read_list) as read_lists, sum(output_list) as output_lists
    from linked
    group by run
),

paid as (
    select
        task_id, attempt, model,
        sum(total_usd - tools_usd)::double as tokens_paid, sum(input_usd + cache_write_usd)::double as fresh_paid,
        sum(cache_read_usd)::double as read_paid, sum(output_usd)::double as output_paid, sum(other_usd) = 0 as is_itemized
    from spend
    where task_id in (select task_id from query_table(tasks)) and (day is null or is_between(day, since_day, until_day))
    group by task_id, attempt, model
),

-- What was paid for a dollar at list price: by kind of token where the bill tells them apart.
ratios as (
    select
        task_id, attempt, model,
        -- Dollars placed by tag or by time also pay for calls with no counts, so they show no dearer rate.
        case when tag_usd + timestamp_usd > 0 then 1 else 'infinity'::double end as most,
        tokens_paid / nullif(fresh_lists + read_lists + coalesce(output_lists, 0), 0) as overall,
        is_itemized and fresh_paid > 0 and fresh_lists > 0 and (read_paid > 0) = (read_lists > 0) as is_apart,
        least(most, case when is_apart then fresh_paid / fresh_lists else overall end) as fresh_ratio,
        least(most, case when is_apart and read_lists > 0 then read_paid / read_lists else fresh_ratio end) as read_ratio,
        least(most, case when is_apart and output_lists > 0 then output_paid / output_lists else overall end) as output_ratio,
        task_id in (select task_id from repeated_usage where task_id is not null) as has_copies
    from (
        select task_id, attempt, model, sum(fresh_lists) as fresh_lists, sum(read_lists) as read_lists, sum(output_lists) as output_lists
        from runs
        group by task_id, attempt, model
    )
    join paid using (task_id, attempt, model)
    join (select task_id, tag_usd, timestamp_usd from task_costs) using (task_id)
    where overall is not null
),

judged as (
    select
        linked.*, run_calls, is_off, is_long_lived, fresh_ratio, read_ratio, output_ratio,
        coalesce(is_comparable and not has_copies and read_rate is not null, false) as is_judged,
        case when is_judged and read_rate < input_rate then resent else 0 end as missed,
        -- A cache ages from one call's start to the next, and most logs stamp a call's end.
        pause + coalesce(less_output * pace, 0) as idle,
        case
            when missed = 0 then null
            when idle > case when is_long_lived then 3600 else 300 end then 'expired'
            when is_off then 'off'
            else 'changed'
        end as cause,
        not is_scattered and (missed = 0 or (
            (cause = 'expired' or not is_branched)
            and not coalesce(has_times and pause < 1, false) -- calls made at once cannot read each other's writes
            and (prefix >= 4096 or was_cached) -- some models cache nothing shorter
            and (write_rate > input_rate or reads = 0 or missed > 2304) -- an automatic cache's blocks can be 2,048 tokens
        )) as is_sure,
        is_sure and missed > 0 and is_step and (keeps_missing or cause = 'expired') as is_firm,
        read_rate * read_ratio as read_usd,
        -- A prompt is read, then written, then plain input, so the missed prefix is first among the writes.
        least(missed, writes) as rewritten,
        (fresh_list - uncached * input_rate) / greatest(writes, 1) * fresh_ratio as written_usd,
        rewritten * (written_usd - read_usd) + (missed - rewritten) * (input_rate * fresh_ratio - read_usd) as repaid_usd,
        case when cause in ('off', 'changed') then missed else 0 end as kept,
        case when cause = 'expired' and idle <= 3600 then missed else 0 end as kept_longer,
        case when is_judged and is_off and prompt >= 1024 then uncached else 0 end as to_write
    from linked
    join (select run, run_calls, is_scattered, is_branched, keeps_missing, has_times, pace, is_long_lived, is_off, fresh_ratio, read_ratio, output_ratio, has_copies
        from runs left join ratios using (task_id, attempt, model)) using (run)
)

select
    task_id, attempt, role, provider, model, service_tier, is_subscription, timestamp, source_line,
    is_total, idle as pause_seconds, run_calls, prompt as prompt_tokens, prefix as previous_prompt_tokens, is_shorter,
    fresh_list * fresh_ratio + read_list * read_ratio + coalesce(output_list * output_ratio, 0) as usd,
    reads * (input_rate * fresh_ratio - read_usd) as read_discount_usd,
    is_judged, is_sure, is_firm, is_off, cause,
    missed as missed_tokens,
    missed > reads as is_cold,
    kept + kept_longer > 0 as is_curable,
    write_rate > input_rate as pays_for_writes,
    long_rate > write_rate as has_long_price,
    case when missed > 0 then repaid_usd else 0 end as missed_usd,
    -- With caching on and a steady prefix: net of the writes that it takes.
    case when kept > 0 then repaid_usd else 0 end
        - case when to_write > 0 then (to_write - greatest(0, kept - writes)) * (write_rate - input_rate) * fresh_ratio else 0 end as steady_usd,
    -- And then with the long-lived cache, which makes every write dearer.
    case when is_judged and not is_long_lived then
        kept_longer * (write_rate * fresh_ratio - read_usd)
        - greatest(0, writes - long_writes + to_write - kept - kept_longer) * (long_rate - write_rate) * fresh_ratio
    else 0 end as long_lived_usd
from judged;
