-- A row per claim and charge that pays for it, with the fraction of the claim that it pays for. Claiming last must not cost
-- a call its share of a bill that the logs exceed, so what a family took on its own day is spread again over all its
-- calls that did not move to another day.
-- Empty without rows in: takes
with moves as (
    select claim_id, family_id, units, charge_id, shift, steady_sum(taken) as taken
    from takes
    join candidates using (claim_id, charge_id)
    join claims using (claim_id)
    group by all
),

stayers as (
    select claim_id, family_id, claims.units, greatest(0, 1 - coalesce(moved, 0)) as stayed
    from claims
    left join (select claim_id, steady_sum(taken) as moved from moves where shift <> 0 group by all) using (claim_id)
),

families as (select family_id, steady_sum(units * stayed) as units_stayed from stayers group by all),

own_day as (
    select family_id, charge_id, steady_sum(taken * units) as units_taken from moves where shift = 0 group by all
),

spread as (
    select claim_id, charge_id, stayed * (units_taken / units_stayed) as taken
    from own_day
    join families using (family_id)
    join stayers using (family_id)
    where stayed > 0
    union all
    select claim_id, charge_id, taken from moves where shift <> 0
)

select claim_id, charge_id, taken, size, is_exact from spread join candidates using (claim_id, charge_id)
