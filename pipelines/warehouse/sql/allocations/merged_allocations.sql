-- A row per piece of a request's line that was merged with others. The merged charge's pieces and its lines are each laid
-- end to end, and cut where either ends.
with pieces as (
    select
        *,
        sum(pico) over (partition by charge_id order by task_id, attempt, caller_id, method, cause, pico rows unbounded preceding) as piece_end
    from placed
    where pico > 0 and charge_id in (select merged_id from merged_requests)
),

lines as (
    select charge_id, merged_id, sum(pico) over (partition by merged_id order by charge_id) as line_end
    from merged_requests
    where day in (from target_days)
),

cuts as (
    select merged_id, cut, cut - lag(cut, 1, 0) over (partition by merged_id order by cut) as pico
    from (select merged_id, line_end as cut from lines union select charge_id, piece_end from pieces)
)

select
    named_charges.* replace (if(task_id is null, owner_labels, null) as owner_labels),
    task_id, attempt, caller_id, method, owned(cause, owner_labels) as cause, to_usd(sum(cuts.pico)) as allocated_usd
from cuts
asof join lines on lines.merged_id = cuts.merged_id and cut <= line_end
asof join pieces on pieces.charge_id = cuts.merged_id and cut <= piece_end
join named_charges on named_charges.charge_id = lines.charge_id
group by all
