-- Replays a batch of `chosen_tasks`. `attempts` and `steps` on a row are the tightest caps that would let it happen.
create or replace temp table batch_tasks as from chosen_tasks where batch = $batch;

-- A row per stretch of an attempt that lies between two of the step caps, and kind of call.
create or replace temp table stretches as
with numbered as (
    -- Where a line adds up several calls, nothing says which step cost what, so no step cap cuts that attempt.
    select *, case when not bool_or(is_total) over (partition by task_id, attempt)
        then row_number() over (partition by task_id, attempt order by timestamp, source_line, usd) end as step
    from call_waste('batch_tasks', $since_day, $until_day)
)
select
    task_id, attempt, coalesce(numbered.role, task.role) as role, provider, model,
    case when step is null then 0 else coalesce(cap, 2147483647) end as steps, run_calls < 9 as is_short, pays_for_writes, has_long_price,
    count(*) as calls,
    count(numbered.usd) as priced,
    sum(numbered.usd) as weight,
    count(previous_prompt_tokens) as pairs,
    count(*) filter (is_shorter) as shorter,
    count(*) filter (not is_judged and service_tier is distinct from 'batch') as unjudged,
    sum(steady_usd) filter (is_sure and is_off) as off_usd,
    sum(steady_usd) filter (is_sure and is_off and (is_firm or steady_usd < 0)) as off_firm,
    sum(steady_usd) filter (is_sure and is_off and (is_firm and is_cold or steady_usd < 0)) as off_low,
    count(*) filter (is_sure and cause = 'off') as off_misses,
    sum(missed_tokens) filter (is_sure and cause = 'off') as off_tokens,
    sum(steady_usd) filter (is_sure and not is_off) as changed_usd,
    sum(steady_usd) filter (is_firm and not is_off) as changed_firm,
    sum(steady_usd) filter (is_firm and not is_off and is_cold) as changed_low,
    count(*) filter (is_sure and cause = 'changed') as changed_misses,
    sum(missed_tokens) filter (is_sure and cause = 'changed') as changed_tokens,
    -- The dearer writes fall on every call, whether or not its own misses are sure.
    sum(long_lived_usd) filter (is_sure or long_lived_usd < 0) as expired_usd,
    sum(long_lived_usd) filter (is_firm or long_lived_usd < 0) as expired_firm,
    -- A log's times are not quite the provider's, so a pause of nearly an hour may have been over it.
    sum(long_lived_usd) filter (is_firm and is_cold and has_long_price and pause_seconds <= 3540 or long_lived_usd < 0) as expired_low,
    count(*) filter (is_sure and cause = 'expired' and is_curable) as expired_misses,
    sum(missed_tokens) filter (is_sure and cause = 'expired' and is_curable) as expired_tokens,
    sum(steady_usd + greatest(long_lived_usd, 0)) filter (not is_sure) as unsure_usd,
    count(*) filter (not is_sure and is_curable) as unsure_misses,
    sum(numbered.usd) filter (can_wait) as waiting_usd,
    sum(read_discount_usd) filter (can_wait) as cache_gain,
    count(*) filter (can_wait) as waiting_calls
from (select *, not is_subscription and coalesce(service_tier, '') not in ('batch', 'flex') as can_wait from numbered) as numbered
join batch_tasks as task using (task_id)
left join (
    select cap, unnest(range(below + 1, cap + 1)) as step
    from (select cap, lag(cap, 1, 0) over (order by cap) as below from unnest($step_caps::int[]) as caps(cap))
) using (step)
group by all;

-- The same, with the part of each attempt's real cost that falls in each. A task ends at the first cap that it meets.
create or replace temp table placed as
with attempts as (
    select
        task_id, attempt, coalesce(sum(usd), 0) as attempt_usd,
        case when attempt is null then 1 else row_number() over (partition by task_id order by attempt nulls last) end as attempts
    from chosen_parts
    semi join batch_tasks using (task_id)
    group by task_id, attempt
),

shares as (
    select task_id, attempt, role, model, coalesce(sum(usd) / nullif(sum(whole_usd), 0), sign(count(usd))) as share
    from chosen_parts
    semi join batch_tasks using (task_id)
    group by all
),

weighed as (
    select
        stretches.*, attempts.* exclude (task_id, attempt), attempts.task_id as own_id, attempts.attempt as own_attempt,
        coalesce(share, 1) as share,
        -- A call of unknown cost counts as the attempt's average one.
        coalesce(share, 1) * coalesce(
            coalesce(weight, 0) + (calls - priced) * sum(weight) over same / nullif(sum(priced) over same, 0), calls, 1
        ) as size
    from attempts
    left join stretches using (task_id, attempt)
    left join shares
        on shares.task_id = stretches.task_id and shares.attempt = stretches.attempt
        and shares.role = stretches.role and shares.model = stretches.model
    window same as (partition by attempts.task_id, attempts.attempt)
)

select
    weighed.* exclude (steps), task, task.role as task_role, is_cappable, outcome = 'open' as is_open, is_routed, low, high,
    greatest(coalesce(steps, 0), max(steps) over (
        partition by own_id order by attempts range between unbounded preceding and 1 preceding
    )) as steps,
    attempt_usd * coalesce(size / nullif(sum(size) over same, 0), 1 / count(*) over same) as usd
from weighed
join batch_tasks as task on task.task_id = own_id
window same as (partition by own_id, own_attempt);

insert into cuts select task, attempts, steps, sum(usd) from placed where is_cappable group by all;

insert into waste
select
    task_role, attempts, steps, is_cappable, is_open, is_routed, role, provider, model, is_short, pays_for_writes, has_long_price,
    fix,
    coalesce(sum(share * saved), 0),
    coalesce(sum(share * firmly_saved), 0),
    coalesce(sum(share * least_saved * low), 0),
    coalesce(sum(share * saved * coalesce(high, 1)), 0),
    bool_and(high is not null or coalesce(saved, 0) = 0),
    sum(misses), coalesce(sum(tokens), 0), sum(pairs), sum(shorter), coalesce(sum(share * cache_gain), 0)
from (
    select
        task_role, attempts, steps, is_cappable, is_open, is_routed, role, provider, model, is_short, pays_for_writes, has_long_price,
        share, low, high, pairs, shorter, cache_gain,
        unnest(['off', 'changed', 'expired', 'unsure', 'unjudged', 'batch']) as fix,
        unnest([off_usd, changed_usd, expired_usd, unsure_usd, 0, waiting_usd]) as saved,
        unnest([off_firm, changed_firm, expired_firm, 0, 0, waiting_usd]) as firmly_saved,
        unnest([off_low, changed_low, expired_low, 0, 0, waiting_usd]) as least_saved,
        unnest([off_misses, changed_misses, expired_misses, unsure_misses, unjudged, waiting_calls]) as misses,
        unnest([off_tokens, changed_tokens, expired_tokens, 0, 0, 0]) as tokens
    from placed
    where calls > 0 and share > 0
)
group by all;
