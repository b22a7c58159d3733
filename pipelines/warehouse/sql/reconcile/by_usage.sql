-- The covered dollars of each part go to its cohorts by list cost, or by units where some have no price.
create temp table purses as
with weighed as (
    select
        part_id,
        cohort_id,
        coverage.pico,
        -- A call that did not state its tier is valued as the line that it turned out to be on.
        coalesce(if(edges.is_exact, null, cohort.units * part.rate), cohort.list_value) as value,
        greatest(1, taken * if(logged_value is null, cohort.units * 1e6, value * 1e10))::hugeint as weight
    from shares
    join edges using (cohort_id, part_id)
    join coverage using (part_id)
    join parts as part using (part_id)
    join cohorts as cohort using (cohort_id)
    where part.tagged_task is null
)

select
    part_id,
    cohort_id as purse_id,
    share(pico, weight, sum(weight) over (part order by cohort_id), sum(weight) over part) as pico
from weighed
window part as (partition by part_id);

create temp view queues as
select cohort_id as purse_id, task_id, attempt, claims.units
from claims
join cohorts using (profile_id, component)
where day in (from context_days);

insert into allocations by name from pay_out('purses', 'queues', 'usage');
