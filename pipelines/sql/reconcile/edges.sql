-- Which parts each cohort may claim, and in which round. The better the evidence, the earlier the round.

-- Console downloads name keys and scopes where logs give their ids. What cannot be compared does not rule out.
create temp table strangers as
select
    cohort_id,
    not bool_or(is_named(keys, part.api_key_id, part.api_key_name))
        and bool_and(agree(part.api_key_id, coalesce(part.api_key_name, ''))) as has_unknown_key,
    not bool_or(is_named(scopes, part.scope_id, part.scope_name)) as has_unknown_scope
from cohorts
join (select distinct provider, day, api_key_id, api_key_name, scope_id, scope_name from parts) as part using (provider, day)
where keys is not null or scopes is not null
group by cohort_id;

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

create temp table edges as
with reachable as (
    select cohort_id, day + shift as bill_day, false as is_period
    from cohorts, (values (-1), (0), (1)) as shifts(shift)
    where shift = 0 or if(shift < 0, may_bill_earlier, may_bill_later)
    union
    -- A line for several days' usage is booked on the first.
    select cohort_id, period.day, true
    from cohorts as cohort
    join (select distinct provider, day, last_day from parts) as period
        on period.provider = cohort.provider and cohort.day between period.day and last_day
),

wanted as (
    select
        cohort.*,
        bill_day,
        is_period,
        bill_day - day as shift,
        if(is_owner, tagged_task, '') as own_task,
        unnest(case
            when component = 'tool_fees' then ['web_search', 'file_search', 'code_execution']
            when component = 'web_search' then [component]
            when component = 'cache_write' and not knows_cache_life then [component, 'tokens', 'cache_write_1h']
            else [component, 'tokens']
        end) as bill_component
    from cohorts as cohort
    join reachable using (cohort_id)
    cross join (values (false), (true)) as owners(is_owner)
    where off_bill is null and own_task is not null
),

candidates as (
    select
        cohort_id,
        part_id,
        shift,
        is_period,
        (part.component = 'tokens')::int as is_untyped,
        part.model_key is null and not is_tool(part.component) as is_any_model,
        (may_bill_earlier or may_bill_later)::int as is_near_midnight,
        part.tagged_task is not null as is_tagged,
        is_named(keys, part.api_key_id, part.api_key_name) as names_key,
        is_named(scopes, part.scope_id, part.scope_name) as names_scope,
        coalesce(part.tagged_task = cohort.tagged_task, false) as is_own_tag,
        likely_keys.provider is not null as is_likely,
        -- Otherwise the log left something out that the bill says was not the default.
        is_tool(part.component) or (
            agree(part.service_tier, coalesce(cohort.service_tier, 'standard'))
            and agree(part.speed, coalesce(cohort.speed, 'standard'))
            and agree(part.inference_geo, coalesce(cohort.inference_geo, 'global'))
            and agree(part.context_window, if(is_long, 'long', 'short'))
            and part.component in (cohort.component, 'tokens')
        ) as is_exact,
        -- How many such parts the whole cohort would fill. Null where there is no common measure.
        case
            when part.units is not null and cohort.component <> 'tool_fees' then cohort.units / part.units
            when part.list_value < 0 then null
            when is_exact then cohort.list_value / greatest(part.list_value, 1e-12)
            else cohort.units * part.rate / greatest(part.list_value, 1e-12)
        end as size
    from (select *, unnest(if(is_tool(bill_component), [''], [model_key, ''])) as bill_model from wanted) as cohort
    join parts as part
        on (part.provider, part.day, part.component, part.own_task) = (cohort.provider, bill_day, bill_component, cohort.own_task)
        and if(is_tool(part.component), '', coalesce(part.model_key, '')) = bill_model
    left join strangers using (cohort_id)
    left join likely_keys
        on (likely_keys.provider, likely_keys.day, likely_keys.model_key, likely_keys.api_key_id)
        = (part.provider, part.day, part.model_key, part.api_key_id)
    where agree(part.model_key, cohort.model_key)
        and if(is_period, cohort.day <= last_day, last_day is null)
        and (is_tool(part.component) or (
            agree(part.service_tier, cohort.service_tier)
            and agree(part.speed, cohort.speed)
            and agree(part.inference_geo, cohort.inference_geo)
        ))
        and (keys is null or names_key or part.api_key_id is null or has_unknown_key)
        and (scopes is null or names_scope or part.scope_id is null or has_unknown_scope and part.scope_id = part.scope_name)
        and (not is_tagged or names_key or names_scope or is_own_tag)
)

-- Calls near midnight claim after the others, so that they are the ones left over to claim on the next day's bill.
select
    cohort_id,
    part_id,
    shift,
    is_exact,
    is_tagged,
    nullif(size, 0) as size,
    10 * case
        when is_period then if(is_own_tag, 1, 10 + is_any_model::int)
        when shift = 1 then 8
        when shift = -1 then 9
        when is_own_tag then if(is_exact, 0, 1)
        when is_any_model then 7
        when not is_exact then 6
        when names_key then 2
        when names_scope then 3
        when is_likely then 4
        else 5
    end + 2 * is_untyped + if(shift = 0 and not is_period, is_near_midnight, 0) as round
from candidates;

-- Each take is the fraction of a cohort that a part pays for.
create temp table takes (cohort_id bigint, part_id bigint, taken double);

select distinct round from edges order by round;
