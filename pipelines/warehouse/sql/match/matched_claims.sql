-- A row per claim, with the fraction of it that no charge pays for.
select
    claim.*,
    greatest(0, 1 - coalesce(taken, 0)) as unplaced,
    claim_id in (select claim_id from candidates where shift = 0 and size is null) as is_unmeasured
from claims as claim
left join (select claim_id, steady_sum(taken) as taken from matches group by all) using (claim_id)
