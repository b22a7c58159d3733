-- Claiming last must not cost a call its share of a bill that the logs exceed. So what a family took on its own
-- day is spread again over all its calls that did not move to another day.
create temp table shares as
with moves as (
    select cohort_id, family_id, units, part_id, shift, steady_sum(taken) as taken
    from takes
    join edges using (cohort_id, part_id)
    join cohorts using (cohort_id)
    group by all
),

stayers as (
    select cohort_id, family_id, cohorts.units, greatest(0, 1 - coalesce(moved, 0)) as stayed
    from cohorts
    left join (select cohort_id, steady_sum(taken) as moved from moves where shift <> 0 group by all) using (cohort_id)
),

families as (select family_id, steady_sum(units * stayed) as units_stayed from stayers group by all),

own_day as (
    select family_id, part_id, steady_sum(taken * units) as units_taken from moves where shift = 0 group by all
)

select cohort_id, part_id, stayed * (units_taken / units_stayed) as taken
from own_day
join families using (family_id)
join stayers using (family_id)
where stayed > 0
union all
select cohort_id, part_id, taken from moves where shift <> 0;

-- How much of each part the logs cover.
create temp table coverage as
with claimed as (
    select
        part_id,
        steady_sum(taken * size) as by_size,
        if(count(cohort.list_value) = count(*), steady_sum(taken * cohort.list_value), null) as logged_value,
        steady_sum(taken * plain_value) as plain_value,
        bool_and(is_exact) as is_exact
    from shares
    join edges using (cohort_id, part_id)
    join cohorts as cohort using (cohort_id)
    group by part_id
),

measured as (
    select
        part_id,
        pico,
        rounding,
        logged_value,
        is_exact,
        by_size,
        -- One line can mix fast, regional or long calls with plain ones, and then only list amounts compare.
        -- But if no mix of the rest could make up the line's list amount, our price is stale, and units decide.
        has_list_amount and is_exact and by_size < 1 - 1e-9
            and (list_value - logged_value) / ((1 - by_size) * units * rate)
            between 0.999 and if(context_window is null, top_markup, 1.1) * 1.001 as is_mixed,
        case
            when by_size >= 1 - 1e-9 then 1
            when is_mixed or component = 'tokens' then least(1, coalesce(
                if(hides_writes and logged_value > 0, plain_value, logged_value) / if(list_value > 0, list_value, null), by_size
            ))
            else by_size
        end as fraction
    from claimed
    join parts using (part_id)
)

select
    part_id,
    logged_value,
    by_size,
    is_exact,
    coalesce(is_mixed, false) as is_mixed,
    if(fraction >= 1 or (1 - fraction) * abs(pico) <= rounding * 1e12, pico, round(pico * fraction)::hugeint) as pico
from measured;

-- What is left of each cohort, and of each part, for the rungs below.
create temp table cohorts_left as
select cohort.*, greatest(0, 1 - coalesce(taken, 0)) as unplaced
from cohorts as cohort
left join (select cohort_id, steady_sum(taken) as taken from shares group by all) using (cohort_id);

create temp table parts_left as
select
    part.*,
    part.pico - coalesce(coverage.pico, 0) as pico_left,
    coalesce(by_size, 0) as by_size
from parts as part
left join coverage using (part_id)
where tagged_task is null;
