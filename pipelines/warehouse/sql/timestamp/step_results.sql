-- A row per attempt, model and file, with whether its steps found spend. One that did not has an unknown cost, unless it
-- was billed across midnight or is not a model call.
with found as (
    select
        *,
        step_id in (select step_id from step_slots) and not is_past_watermark
            or second between -60 and 59.999 and (day - 1) in (select day from matched_charges)
            or second between 86400 - 60 and 86400 + 60 and (day + 1) in (select day from matched_charges) as has_slot
    from (
        select steps.*, caller_of(steps, model) as caller_id, coalesce(timestamp >= covers_until, false) as is_past_watermark
        from steps
        left join bill_days using (provider, day)
    )
    where day = $day
)

select provider, day, model, task_id, attempt, caller_id, source_file, terms.is_lost, is_placed, terms.keys is null as names_no_key, hours_off, count(*) as steps
from (select *, has_slot or not is_model_call and bool_or(has_slot) over (partition by task_id, attempt) as is_placed from found)
group by all
