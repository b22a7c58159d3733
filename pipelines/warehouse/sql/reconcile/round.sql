-- Each cohort offers what it has left to its parts, in proportion to their room.
-- A part that is offered more than it has room for takes the same fraction of every offer.
insert into takes
with used as (select * from takes join edges using (cohort_id, part_id)),

cohorts_used as (select cohort_id, steady_sum(taken) as gone from used group by cohort_id),

parts_used as (select part_id, steady_sum(taken * size) as filled from used group by part_id),

open_edges as (
    select cohort_id, part_id, size, 1 - coalesce(gone, 0) as unplaced, 1 - coalesce(filled, 0) as room
    from edges
    left join cohorts_used using (cohort_id)
    left join parts_used using (part_id)
    where round = $round and size is not null and unplaced > 1e-12 and room > 1e-12
),

offers as (
    select *, unplaced * ((room / size) / steady_sum(room / size) over (partition by cohort_id)) as offer
    from open_edges
    where room / size > 1e-17
)

select cohort_id, part_id, offer * least(1, room / steady_sum(offer * size) over (partition by part_id))
from offers;
