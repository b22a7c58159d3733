-- A row per model and day whose logs exceed its whole bill. Some calls are then on no key, tagged or not.
with amounts as (
    select provider, day, model_key, plain_value as logged from claims where off_bill is null
    union all by name
    select provider, day, model_key, list_value + rounding as billed from open_charges
)

select provider, day, model_key from amounts group by all having steady_sum(logged) > 1.01 * steady_sum(billed)
