-- A row per step of the day, by its log or by the `zone`, that no tag has paid for. A tag covers its own task's steps that
-- could have used it, and those of no task that could have used nothing else.
select * replace (second + 3600 * hours_off as second, timestamp + to_minutes((60 * hours_off)::int) as timestamp)
from logged_steps, zone
where (day = $day or is_about_the_day(second + 3600 * hours_off)) and step_id not in (
    select step_id
    from logged_steps as step
    join matched_charges as charge on charge.tagged_task = step.task_id and agree(charge.provider, step.provider)
    where charge.day = $day and agree(charge.model_key, terms.model_key) and (bill_tag <> '' or if(
        terms.keys is null,
        could_be(terms.scopes, true, scope_id, scope_name, declared := terms.source_scopes),
        api_key_id is not null
            and could_be(
                terms.keys, (charge.provider, $day, 'key', terms.keys) in (from unlisted_names), api_key_id, api_key_name,
                declared := terms.source_keys
            )
    ))
    union all
    select step_id
    from (select step_id, provider, unnest(sole_lookups(terms.keys, terms.scopes)) as lookup from logged_steps where task_id is null) as step
    join (
        select distinct provider, lookup from charge_lookups join matched_charges using (charge_id) where is_first_pass and day = $day
    ) as tag on tag.lookup = step.lookup and agree(tag.provider, step.provider)
)
