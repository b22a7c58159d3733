-- A row per piece of a charge that was merged with others. The merged charge's pieces and its lines are each laid
-- end to end, and cut where either ends.
with pieces as (
    select
        *,
        count(*) over (partition by charge_id) > 1 as is_shared,
        sum(pico) over (partition by charge_id order by task_id, attempt, caller_id, method, cause, pico rows unbounded preceding) as piece_end
    from placed
    where pico > 0 and charge_id in (select merged_id from merged_charges)
),

lines as (
    select charge_id, merged_id, request_id is null as is_in_crowd, sum(pico) over (partition by merged_id order by charge_id) as line_end
    from merged_charges
    where day in (from target_days)
),

cuts as (
    select merged_id, cut, cut - lag(cut, 1, 0) over (partition by merged_id order by cut) as pico
    from (select merged_id, line_end as cut from lines union select charge_id, piece_end from pieces)
)

select
    named_charges.* exclude (charge_id) replace (
        if(task_id is null, owner_labels, null) as owner_labels,
        -- Nothing says which of a crowd's keys had which piece.
        if(is_in_crowd and is_shared, null, api_key_id) as api_key_id,
        if(is_in_crowd and is_shared, many_keys(), api_key) as api_key
    ),
    task_id, attempt, caller_id, method, owned(cause, owner_labels) as cause, to_usd(sum(cuts.pico)) as allocated_usd
from cuts
asof join lines on lines.merged_id = cuts.merged_id and cut <= line_end
asof join pieces on pieces.charge_id = cuts.merged_id and cut <= piece_end
join named_charges on named_charges.charge_id = lines.charge_id
group by all
