-- What `edges` needs to know of keys and scopes.

-- Console downloads name keys and scopes where logs give their ids. What cannot be compared does not rule out.
create temp table strangers as
with payers as (select distinct provider, day, api_key_id, api_key_name, scope_id, scope_name from parts),

known_keys as (
    select cohort_id
    from (select cohort_id, provider, day, unnest(keys) as name from cohorts)
    semi join (select provider, day, unnest([api_key_id, api_key_name]) as name from payers) using (provider, day, name)
),

known_scopes as (
    select cohort_id
    from (select cohort_id, provider, day, unnest(scopes) as name from cohorts)
    semi join (select provider, day, unnest([scope_id, scope_name]) as name from payers) using (provider, day, name)
)

select
    cohort_id,
    has_only_names and cohort_id not in (from known_keys) as has_unknown_key,
    cohort_id not in (from known_scopes) as has_unknown_scope
from cohorts
join (
    select provider, day, bool_and(agree(api_key_id, coalesce(api_key_name, ''))) as has_only_names from payers group by all
) using (provider, day)
where keys is not null or scopes is not null;

-- A key that the provider shows as idle whenever the logged calls were made is the last place to look for them.
create temp table idle_parts as
with logged as (
    select distinct
        provider, day, model_key,
        date_trunc('hour', first_at - interval 10 minutes) as first_hour,
        date_trunc('hour', last_at + interval 70 minutes) as end_hour
    from call_groups
    join (select distinct provider, day, model, model_key from rates) using (provider, day, model)
    where day in (from context_days) and api_key_id is null
),

idle_keys as (
    select provider, day, model_key, api_key_id
    from (
        select distinct provider, day, model, api_key_id, date_trunc('hour', starts_at) as starts_at, ends_at
        from provider_usage
        where day in (from context_days)
    )
    join (select distinct provider, day, model, model_key from rates) using (provider, day, model)
    join logged using (provider, day, model_key)
    group by all
    having not bool_or(starts_at < end_hour and ends_at > first_hour)
)

select part_id from parts semi join idle_keys using (provider, day, model_key, api_key_id);

-- Logs that name no key often equal one key's traffic, or all but one key's. Those keys are claimed first.
create temp table likely_keys as
with logs as (
    select provider, day, model_key, steady_sum(list_value) as listed, steady_sum(plain_value) as plain
    from cohorts
    where off_bill is null and is_token(component)
    group by all
),

billed as (
    select provider, day, model_key, api_key_id, steady_sum(list_value) as billed, bool_and(hides_writes) as hides_writes
    from parts
    anti join idle_parts using (part_id)
    where tagged_task is null and (is_token(component) or component = 'tokens')
    group by all
),

compared as (
    select
        *,
        if(hides_writes, plain, listed) as logged,
        abs(billed - logged) as miss_alone,
        abs(steady_sum(billed) over model - billed - logged) as miss_without
    from billed
    join logs using (provider, day, model_key)
    window model as (partition by provider, day, model_key)
)

select provider, day, model_key, api_key_id
from compared
window model as (partition by provider, day, model_key)
qualify case
    when min(miss_alone) over model <= least(0.02 * logged, min(miss_without) over model + 1e-9)
        then miss_alone = min(miss_alone) over model
    when min(miss_without) over model <= 0.02 * logged then miss_without > min(miss_without) over model
end;

-- A cohort is compared only with the parts that share a handle with it, because a day can have thousands of each.
-- The first pass is for tags that surely cover a call: its task's, or that of the one key or scope that it names.
create temp table part_handles as
select part_id, true as is_first_pass, unnest(
    ['task ' || tagged_task]
    || if(own_task = '', ['key ' || api_key_id, 'key ' || api_key_name], [])
    || if(own_task = '' and fills_scope, ['scope ' || scope_id, 'scope ' || scope_name], [])
) as handle
from (
    select *, count(*) over (partition by provider, day, scope_id, tagged_task) = count(*) over (partition by provider, day, scope_id) as fills_scope
    from parts
)
where tagged_task is not null
union
select part_id, false, unnest(
    [concat('key ', api_key_id), 'key ' || api_key_name]
    || if(tagged_task is null, ['untagged'], ['tagged', 'task ' || tagged_task])
)
from parts;

create temp macro sole_handles(keys, scopes) as
    [if(len(keys) = 1, 'key ' || keys[1], null), if(len(scopes) = 1, 'scope ' || scopes[1], null)];

create temp table cohort_handles as
select cohort_id, true as is_first_pass, unnest(['task ' || tagged_task] || sole_handles(keys, scopes)) as handle
from cohorts
union all
select cohort_id, false, unnest(
    if(keys is null or has_unknown_key, ['untagged'], ['key ' || name for name in keys || ['']])
    || [coalesce('task ' || tagged_task, if(scopes is null, null, 'tagged'))]
)
from cohorts
left join strangers using (cohort_id);

create temp table edges (cohort_id bigint, part_id bigint, shift int, is_exact boolean, size double, round int);

-- Each take is the fraction of a cohort that a part pays for.
create temp table takes (cohort_id bigint, part_id bigint, taken double);
