-- A row per claim and charge: the claim's share of the covered dollars, by list cost, or by units where some have no price.
with weighed as (
    select
        charge_id,
        claim_id,
        charge.day,
        covered_pico,
        -- A call that did not state its tier is valued as the line that it turned out to be on.
        coalesce(if(matches.is_exact, null, claim.units * charge.rate), claim.list_value) as value,
        greatest(1, taken * if(logged_value is null, claim.units * 1e6, value * 1e10))::hugeint as weight
    from matches
    join matched_charges as charge using (charge_id)
    join claims as claim using (claim_id)
    where charge.tagged_task is null
)

select
    charge_id,
    claim_id,
    day,
    share(covered_pico, weight, sum(weight) over (charge order by claim_id), sum(weight) over charge) as pico
from weighed
window charge as (partition by charge_id)
