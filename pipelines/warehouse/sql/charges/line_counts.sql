-- A row per bill line and count that it charges for. Lines can be finer than the usage report, and then they share a
-- count by the units that their amounts imply.
-- Empty without rows in: counts
with matches as (
    select
        line.provider, line.day, line.line_id,
        count.* exclude (provider, day),
        abs(coalesce(line.quantity::double, line.billed_usd / nullif(line.rate, 0), line.billed_usd::double)) + 1e-9 as weight
    from (from with_rates('ledger') where day in (from context_days)) as line
    join bill_days using (provider, day)
    join counts as count
        on (count.provider, count.day) = (line.provider, line.day)
        and (count.component = line.component or may_stand_for(count, line) or line.component = 'tokens' and is_token(count.component))
        and count.is_free = line.is_free
        and (count.model_key = line.model_key or is_tool(line.component) and agree(count.model_key, line.model_key))
        and agree(count.scope_id, line.scope_id)
        and agree(count.api_key_id, line.api_key_id)
        and (is_tool(line.component) or agree(count.service_tier, line.service_tier) and agree(count.speed, line.speed))
        and agree(count.inference_geo, line.inference_geo)
        and agree(count.context_window, line.context_window)
    where is_tool(line.component) or not coalesce(list_contains(uncharged_tiers, count.service_tier), false)
    -- A credit has no units of its own where the line that it adjusts states them all.
    qualify (line.billed_usd >= 0 or count(line.quantity) over (partition by count_id) = 0 or line.quantity > 0)
        and (line.component in (count.component, 'tokens') or not bool_or(line.component = count.component) over (partition by count_id))
)

select * replace (units * (weight / total_weight) as units)
from matches
join (select count_id, steady_sum(weight) as total_weight from matches group by count_id) using (count_id)
