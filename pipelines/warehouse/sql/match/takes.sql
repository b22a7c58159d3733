-- A row per claim and charge, with the fraction of the claim that the charge takes in this round. Each claim offers what
-- it has left in proportion to the charges' room. One that is offered too much takes the same fraction of every offer.
-- The round with no number is for `spilt_shares`.
with used as (select * from takes join candidates using (claim_id, charge_id)),

claims_used as (select claim_id, steady_sum(taken) as gone from used group by claim_id),

charges_used as (select charge_id, steady_sum(taken * size) as filled from used group by charge_id),

with_room as (
    select claim_id, charge_id, size, 1 - coalesce(gone, 0) as unplaced, capacity - coalesce(filled, 0) as room
    from (
        from candidates where round = $round
        union all
        select candidates.* replace (spilt_shares.capacity as capacity)
        from candidates
        join spilt_shares using (charge_id)
        where $round is null and is_first and round // 10 = 12 and is_exact
    )
    left join claims_used using (claim_id)
    left join charges_used using (charge_id)
    where size is not null and unplaced > 1e-12 and room > 1e-12
),

offers as (
    select *, unplaced * ((room / size) / steady_sum(room / size) over (partition by claim_id)) as offer
    from with_room
    where room / size > 1e-17
)

select claim_id, charge_id, offer * least(1, room / steady_sum(offer * size) over (partition by charge_id)) as taken
from offers
