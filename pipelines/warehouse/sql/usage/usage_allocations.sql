-- A row per charge, claim and attempt: the claim's dollars, shared by logged units.
with amounts as not materialized (select *, claim_id as group_id from claim_amounts where not for_tag and day in (from target_days)),

users as not materialized (
    select claim_id as group_id, task_id, attempt, caller_id, attempt_units.units
    from attempt_units
    join claims using (terms_id, component)
)

from split_among_attempts('amounts', 'users', 'usage')
