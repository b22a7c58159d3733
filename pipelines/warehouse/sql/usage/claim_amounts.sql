-- A row per claim and charge: the claim's share of the covered dollars, by list cost, or by units where some have no price.
-- A call that names another task keeps its dollars on a tagged charge. The others' are `for_tag`.
-- Empty without rows in: matches
with weighed as (
    select
        charge_id, claim_id, charge.day, taken, covered_pico,
        charge.tagged_task is not null and (not has_task or charge.tagged_task is not distinct from claim.tagged_task) as for_tag,
        -- A call that did not state its tier is valued as the line that it turned out to be on.
        coalesce(if(matches.is_exact, null, claim.units * charge.rate), claim.list_value) as value,
        greatest(1, taken * if(logged_value is null, claim.units * 1e6, value * 1e10))::hugeint as weight
    from matches
    join matched_charges as charge using (charge_id)
    join claims as claim using (claim_id)
)

select
    charge_id, claim_id, day, taken, for_tag,
    share(covered_pico, weight, sum(weight) over (charge order by claim_id), sum(weight) over charge) as pico
from weighed
window charge as (partition by charge_id)
