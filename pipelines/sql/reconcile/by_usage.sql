-- The covered dollars of each part go to its cohorts by list cost, or by units where some have no price.
create temp table purses as
with weighed as (
    select
        part_id,
        cohort_id,
        coverage.pico,
        greatest(1, taken * if(logged_value is null, cohort.units * 1e6, cohort.list_value * 1e10))::hugeint as weight
    from shares
    join coverage using (part_id)
    join parts as part using (part_id)
    join cohorts as cohort using (cohort_id)
    where part.tagged_task is null
),

split as (
    select
        part_id,
        cohort_id,
        share(pico, weight, sum(weight) over (part order by cohort_id), sum(weight) over part) as pico
    from weighed
    window part as (partition by part_id)
)

select
    cohort_id,
    part_id,
    sign(pico) as sign,
    sum(abs(pico)) over (purse order by part_id) - abs(pico) as part_start,
    sum(abs(pico)) over (purse order by part_id) as part_end,
    sum(abs(pico)) over purse as total
from split
where pico <> 0
window purse as (partition by cohort_id, sign(pico));

-- A cohort's dollars go to its attempts by units. Where they come from several parts, nothing says which attempt
-- used which. So attempts and parts are each laid end to end, and an attempt is charged to the parts that it
-- lies beside. That is exact, and takes attempts + parts rows, not attempts x parts.
insert into allocations by name
with paying as (
    select purses.*, provider, day, line_id, api_key_id, model, component
    from purses
    join parts using (part_id)
    where day in (from target_days)
),

queued as (
    select
        cohort_id,
        task_id,
        attempt,
        claims.units,
        cohorts.units as total_units,
        sum(claims.units) over (partition by cohort_id order by task_id, attempt rows unbounded preceding) as running_units
    from claims
    join cohorts using (profile_id, component)
    where cohort_id in (select cohort_id from paying)
),

laid_out as (
    select
        cohort_id,
        sign,
        task_id,
        attempt,
        total * (running_units - units) // total_units as claim_start,
        total * running_units // total_units as claim_end
    from queued
    join (select distinct cohort_id, sign, total from paying) using (cohort_id)
)

select
    provider, day, line_id, api_key_id, model, component, task_id,
    if(task_id is null, null, attempt) as attempt,
    if(task_id is null, 'none', 'usage') as method,
    if(task_id is null, 'untagged_calls', null) as cause,
    to_usd(sign * (least(claim_end, part_end) - greatest(claim_start, part_start))) as allocated_usd
from laid_out
join paying using (cohort_id, sign)
where least(claim_end, part_end) > greatest(claim_start, part_start);
