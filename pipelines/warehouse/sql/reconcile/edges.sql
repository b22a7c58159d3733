-- Which parts each cohort may claim, and in which round. The better the evidence, the earlier the round.
-- Returns the rounds of this pass. Calls that the first pass wholly placed are left out of the second.
insert into edges by name
with open_families as (
    select family_id
    from cohorts
    left join (select cohort_id, steady_sum(taken) as gone from takes group by all) using (cohort_id)
    where off_bill is null and coalesce(gone, 0) < 1 - 1e-12
),

reachable as (
    select cohort_id, day + shift as bill_day, false as is_period
    from cohorts, (values (-1), (0), (1)) as shifts(shift)
    where shift = 0 or not $is_first_pass and if(shift < 0, may_bill_earlier, may_bill_later)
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
        handle,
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
    semi join open_families using (family_id)
    join cohort_handles using (cohort_id)
    join reachable using (cohort_id)
    cross join (values (false), (true)) as owners(is_owner)
    where off_bill is null and own_task is not null and is_first_pass = $is_first_pass and handle is not null
),

candidates as (
    select
        cohort_id,
        part_id,
        len(keys) = 1 as has_one_key,
        len(scopes) = 1 and keys is null as has_one_scope,
        shift,
        is_period,
        not starts_with(part.handle, 'task ') as is_confined,
        (part.component = 'tokens')::int as is_untyped,
        part.model_key is null and not is_tool(part.component) as is_any_model,
        (may_bill_earlier or may_bill_later)::int as is_near_midnight,
        part.tagged_task is not null as is_tagged,
        is_named(keys, part.api_key_id, part.api_key_name) as names_key,
        is_named(scopes, part.scope_id, part.scope_name) as names_scope,
        coalesce(part.tagged_task = cohort.tagged_task, false) as is_own_tag,
        likely_keys.provider is not null as is_likely,
        part_id in (select part_id from idle_parts) as is_idle,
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
    join (from parts join part_handles using (part_id) where is_first_pass = $is_first_pass) as part
        on (part.provider, part.day, part.component, part.own_task) = (cohort.provider, bill_day, bill_component, cohort.own_task)
        and part.handle = cohort.handle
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

-- Calls that might belong on another tier's line claim after those that cannot. Calls near midnight claim after the
-- others, so that they are the ones left over to claim on the next day's bill.
select
    cohort_id,
    part_id,
    shift,
    is_exact,
    nullif(size, 0) as size,
    10 * case
        when $is_first_pass then if(is_period, 3, 2 * (not is_confined)::int + (not is_exact)::int)
        when is_period then 16 + is_any_model::int
        when shift = 1 then 14
        when shift = -1 then 15
        when is_any_model then 13
        when is_tagged then 12  -- another task's key, among others that the call could have used
        when not is_exact then 11
        when names_key and has_one_key then 4
        when names_scope and has_one_scope then 5
        when names_key then 6
        when names_scope then 7
        when is_likely then 8
        when not is_idle then 9
        else 10
    end + 4 * is_untyped + if(
        shift = 0 and not is_period,
        2 * bool_or(not is_exact and shift = 0) over (partition by cohort_id)::int + is_near_midnight,
        0
    ) as round
from candidates
anti join edges using (cohort_id, part_id)
qualify row_number() over (partition by cohort_id, part_id order by is_confined desc) = 1;

select distinct round from edges where (round < 40) = $is_first_pass order by round;
