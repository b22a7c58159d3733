-- A row per task and day with dollars that a tag, or time, gave it from lines in whole cents, with how far rounding may
-- have moved them. As in doubted_charges.sql, that is less for a line that is near what its units usually cost.
-- Empty without rows in: matched_charges where tagged_task is not null and rounding > 0; timestamp_allocations
with rests as (
    select charge_id, task_id, sum(pico) as pico
    from (from tag_allocations union all by name from timestamp_allocations)
    group by all
),

rounded as (
    select
        provider, day, task_id, rounding,
        charge.pico / 1e12 as billed_usd,
        coalesce(priced_units, if(tagged_task is not null and covered_pico = charge.pico, logged_value, null))
            * coalesce(ratio, 1 - discount) as usual_usd,
        coalesce(rests.pico / nullif(sum(rests.pico) over (partition by charge_id), 0), 1) as share
    from rests
    join matched_charges as charge using (charge_id)
    join bill_days using (provider, day)
    left join (select provider, day, ratio from billed_rates where model_key is null) using (provider, day)
    -- Other tasks' calls may have used every unit of a tagged line.
    where rounding > 0 and not (rests.pico = 0 and charge.pico > 0 and logged_share >= 1 - 1e-9)
)

select provider, day, task_id, steady_sum(least(error_usd, share * billed_usd)) as less_usd, steady_sum(error_usd) as more_usd
from (select *, share * least(rounding, abs(usual_usd - billed_usd) + 0.004 * billed_usd) as error_usd from rounded)
where error_usd > 0.001 * share * billed_usd
group by all
