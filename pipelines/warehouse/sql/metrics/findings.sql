-- A row per task or role that wasted money, or whose id is at fault. docs/reports.md gives the thresholds in words.
create macro findings_between(first_day := null, last_day := null, of_release := null, labelled := null) as table
with chosen as not materialized (
    select * from select_tasks(first_day := first_day, last_day := last_day, of_release := of_release, labelled := labelled)
),

-- Every agent re-sends history and retries now and then, so a task must also stand out, where it has peers.
usual as (
    select role, -negated_percentiles(total_usd)[1] as usual_usd from chosen group by role having count(*) >= 10
),

suspects as (
    select
        task_id, role, last_at::date as day, outcome, attempts, total_usd, retry_usd, cache_read_tokens > 0 as has_hits,
        coalesce(usual_usd, 0) as usual_usd,
        input_usd + cache_read_usd + cache_write_usd as own_prompts_usd
    from chosen
    left join usual using (role)
),

-- Weeks are counted back from the last day with a task, so that the latest is a whole one.
latest as (select max(last_at)::date as last_task_day from chosen),

weeks as (
    select
        name as role,
        (last_task_day - last_at::date) // 7 as weeks_ago,
        last_task_day - (7 * weeks_ago)::int as day,
        bit_count(bit_or(1 << dayofweek(last_at)))::bigint as days,
        count(*) as tasks,
        count(*) filter (outcome = 'accepted') as accepted,
        sum(total_usd) as usd,
        sum(total_usd::double ** 2) as squares,
        sum(input_usd + cache_read_usd + cache_write_usd) as prompts_usd,
        sum(input_tokens) as uncached,
        sum(cache_read_tokens) as reads,
        sum(cache_write_tokens) as writes
    from task_parts('role', first_day := first_day::date - 35, last_day := last_day, of_release := of_release, labelled := labelled), latest
    where last_at is not null
    group by name, weeks_ago, last_task_day
),

with_history as (
    select *, sum(columns(* exclude (role, weeks_ago, day))) over (
        partition by role order by weeks_ago range between 1 following and 4 following
    ) as "earlier_\0"
    from weeks
),

changes as (
    select
        *,
        hit_rate(uncached, reads, writes) as rate,
        hit_rate(earlier_uncached, earlier_reads, earlier_writes) as earlier_rate,
        usd_per(usd, accepted) as cost,
        usd_per(earlier_usd, earlier_accepted) as earlier_cost,
        (accepted / days) / nullif(earlier_accepted / earlier_days, 0) as pace,
        -- How far the week's spend would stray by chance, were its tasks like the earlier ones.
        sqrt(greatest(0, earlier_squares / earlier_tasks - (earlier_usd / earlier_tasks) ** 2) * tasks * (1 + tasks / earlier_tasks)) as noise
    from with_history
    where tasks >= 10 and earlier_tasks >= 10 and is_between(day, first_day, null)
),

of_roles as (
    select
        'hit_rate_fall' as kind, role, day,
        round(prompts_usd - earlier_prompts_usd * ((uncached + reads + writes) / (earlier_uncached + earlier_reads + earlier_writes)), 6)::decimal(38, 12) as impact_usd,
        format(
            'The cache hit rate was {:.0f}% in the week to {}, down from {:.0f}% in the weeks before. Prompts cost {} more than at the earlier price per token.',
            100 * rate, day::varchar, 100 * earlier_rate, usd_text(impact_usd)
        ) as evidence,
        'Look for a change near the start of the prompt: a timestamp, reordered tools, or a new model.' as action
    from changes
    where earlier_rate - rate >= 0.15 and impact_usd > 0
    union all by name
    select
        'cost_jump' as kind, role, day,
        (usd - earlier_cost * accepted::bigint)::decimal(38, 12) as impact_usd,
        format(
            'An accepted task cost {} in the week to {}, up from {} in the weeks before, while accepted tasks stayed near {:,.1f} a day ({:,.1f} before).',
            usd_text(cost), day::varchar, usd_text(earlier_cost), accepted / days, earlier_accepted / earlier_days
        ) as evidence,
        'Run `tieout compare` on the releases or weeks either side, to see which tasks moved.' as action
    from changes
    where cost >= 1.5 * earlier_cost and pace between 0.75 and 1.33 and impact_usd > 3 * noise
),

-- A long run is its whole task's, so it is left out where most of the prompts have other labels.
runs as not materialized (
    select suspects.*, long_runs.* exclude (task_id)
    from suspects
    join long_runs using (task_id)
    where coalesce(len(labelled::varchar[][]), 0) = 0 or 2 * coalesce(nullif(own_prompts_usd, 0), total_usd) > prompts_usd
),

of_tasks as (
    select
        'retry_storm' as kind, task_id, day, retry_usd as impact_usd,
        format('{:,} attempts, and the task is {}. Those before the last cost {} of its {}.', attempts, outcome, usd_text(retry_usd), usd_text(total_usd)) as evidence,
        'Do not retry an error that will recur. `tieout savings` says whether a cap on attempts would pay.' as action
    from suspects
    where attempts >= 10 or attempts >= 5 and total_usd >= 3 * usual_usd
    union all by name
    select
        'runaway_loop' as kind, task_id, day, history_usd as impact_usd,
        format(
            'The prompt grew from {:,} to {:,} tokens over {:,} steps. Re-sent history cost {}, against {} for the base prompt.',
            base_prompt_tokens, largest_prompt_tokens, calls, usd_text(history_usd), usd_text(base_usd)
        ) as evidence,
        'Trim or summarize the history. `tieout savings` says whether a cap on steps would pay.' as action
    from runs
    where calls >= 20 and history_usd >= 5 * base_usd and total_usd >= 8 * usual_usd
    union all by name
    select
        case when has_hits then 'cache_misses' else 'no_cache_hits' end as kind, task_id, day, prompts_usd - cached_usd as impact_usd,
        format(
            '{:,} steps with prompts of up to {:,} tokens, and {}. The prompts cost {}; cached, they would have cost {}.',
            calls, largest_prompt_tokens, case when has_hits then 'some missed the cache' else 'none read from the cache' end,
            usd_text(prompts_usd), usd_text(cached_usd)
        ) as evidence,
        case
            when has_hits then '`tieout savings` gives the cause of the misses, and the change to make.'
            else 'Turn on prompt caching, and keep the start of the prompt the same from step to step.'
        end as action
    from runs
    where prompts_usd - cached_usd >= greatest(0.25, case when has_hits then total_usd / 4 else 0 end)
),

dearest_roles as (
    select task_id, arg_max(role, (usd, role)) as role
    from (
        select task_id, role, sum(total_usd) as usd
        from spend
        semi join of_tasks using (task_id)
        where has_labels(spend, labelled)
        group by task_id, role
    )
    group by task_id
)

select kind, task_id, role, day, impact_usd, evidence, action from of_tasks join dearest_roles using (task_id)
union all by name
select kind, task_id, role, day, impact_usd, evidence, action
from id_faults
where is_between(day, first_day, null) and is_between(since_day, null, last_day)
    and (
        of_release is null and coalesce(len(labelled::varchar[][]), 0) = 0
        or task_id in (select task_id from spend where has_labels(spend, labelled) and (of_release is null or release = of_release))
    )
union all by name
select * from of_roles qualify row_number() over (partition by kind, role order by impact_usd desc, day desc) = 1;

create view findings as select * from findings_between();
