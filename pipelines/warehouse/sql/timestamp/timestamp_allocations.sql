-- A row per charge and attempt. Each charge gives up the same fraction of what it has left as its channel.
with amounts as (
    select
        meter_id as group_id,
        day,
        charge_id,
        if(fraction > 1 - 1e-9, pico_left, round(pico_left * fraction)::hugeint) as pico
    from day_charges
    join (
        select channel_id, steady_sum(fitted_usd) / any_value(left_usd) as fraction
        from fitted_costs
        join channels using (channel_id)
        group by channel_id
    ) using (channel_id)
    where pico_left > 0
),

-- An attempt's kinds of step share its dollars by their sizes. Those that name another model have next to none.
callers as (
    select task_id, attempt, caller_of(steps, model) as caller_id, terms.model_key as own_model, steady_sum(reply_size + history_size) as size
    from steps
    group by all
),

users as (
    select
        meter_id as group_id, fitted.task_id, fitted.attempt, caller_id,
        if(agree(own_model, model_key), size, 1e-9) as weight,
        round(fitted_usd * 1e12 * weight / steady_sum(weight) over (partition by meter_id, fitted.task_id, fitted.attempt))::hugeint + 1 as units
    from fitted_costs as fitted
    join meters using (channel_id)
    join callers on callers.task_id is not distinct from fitted.task_id and callers.attempt = fitted.attempt
)

from split_among_attempts('amounts', 'users', 'timestamp')
