-- Why each cohort's cost is not billed money, where it is not.
create temp table standings as
with reach as (
    select cohort_id, bool_or(size is null) as is_unmeasured from edges where shift = 0 group by cohort_id
),

-- A tag that the bill gives no units for still covers the calls that name it, and its own task's.
under_tags as (
    select distinct cohort_id, true as is_under_tag
    from (select *, unnest(['', tagged_task]) as own_task from cohorts) as cohort
    join parts as part using (provider, day, own_task)
    where part.tagged_task is not null and (part.component = 'total' or part.units is null and part.rate is null and part.model_key = cohort.model_key) and (
        is_named(keys, part.api_key_id, part.api_key_name)
        or is_named(scopes, part.scope_id, part.scope_name)
        or (keys is null or own_task <> '') and part.tagged_task = cohort.tagged_task
    )
)

select
    cohort.*,
    is_under_tag is not null as is_under_tag,
    case
        when component = 'tool_fees' then if(unplaced > 1e-9, 'logged_fee', null)
        when off_bill is not null then off_bill
        when unplaced < 1 or is_under_tag then null
        when is_collapsed then 'collapsed_grouping'
        when is_unmeasured then 'unpriced_model'
        when min(unplaced) over (partition by profile_id) = 1 then 'not_on_bill'
    end as reason
from cohorts_left as cohort
left join reach using (cohort_id)
left join under_tags using (cohort_id)
left join bills using (provider, day)
where filed_day(day) in (from target_days);

insert into estimates by name
select
    provider, day, model, component, task_id, attempt,
    if(rate is null, 'unpriced_model', reason) as reason,
    case reason
        when 'not_on_bill' then null
        when 'unpriced_model' then null
        when 'logged_fee' then to_usd(if(unplaced = 1, claims.units, round(claims.units * unplaced)::hugeint))
        else claims.units * rate
    end as estimated_usd
from claims
join standings using (profile_id, component)
where reason is not null;

-- Steps with no counts and no spend to join to. Their cost is unknown, not zero.
insert into estimates by name
with unplaced as (
    select provider, day, model, task_id, attempt from step_results where not is_placed
    union
    select provider, day, model, task_id, attempt
    from activity
    anti join (from requested_calls where is_paid) using (request_id)
    where is_model_call and (day is null or is_subscription) and filed_day(day) in (from target_days)
)

select unplaced.*, 'tokens' as component, 'unknown_usage' as reason from unplaced;
