-- A row per open charge, with how much of it the logs cover: `logged_share` of its units, and `covered_pico` of its amount.
-- Empty without rows in: open_charges
with claimed as (
    select
        charge_id,
        steady_sum(taken * size) as logged_share,
        if(count(claim.list_value) = count(*), steady_sum(taken * claim.list_value), null) as logged_value,
        steady_sum(taken * plain_value) as plain_value,
        bool_and(is_exact) as is_exact
    from matches
    join claims as claim using (claim_id)
    group by charge_id
),

measured as (
    select
        claimed.*,
        -- One line can mix fast, regional or long calls with plain ones, and then only list amounts compare.
        -- But if no mix of the rest could make up the line's list amount, our price is stale, and units decide.
        -- A line that is a tenth dearer throughout is all regional.
        has_list_amount and is_exact and logged_share < 1 - 1e-9 and abs(list_value / (units * rate) - 1.1) > 1e-6
            and (list_value - logged_value) / ((1 - logged_share) * units * rate)
            between 0.999 and if(context_window is null, top_markup, 1.1) * 1.001 as is_mixed,
        case
            when logged_share >= 1 - 1e-9 then 1
            when is_mixed or component = 'tokens' then least(1, coalesce(
                if(hides_writes and logged_value > 0, plain_value, logged_value) / if(list_value > 0, list_value, null), logged_share
            ))
            else logged_share
        end as fraction
    from claimed
    join open_charges using (charge_id)
)

select
    charge.*,
    logged_value,
    coalesce(logged_share, 0) as logged_share,
    is_exact,
    charge_id in (select charge_id from candidates where size is null) as has_unmeasured_claim,
    case
        when measured.charge_id is null then 0
        when fraction >= 1 or (1 - fraction) * abs(pico) <= rounding * 1e12 then pico
        else round(pico * fraction)::hugeint
    end as covered_pico
from open_charges as charge
left join measured using (charge_id)
