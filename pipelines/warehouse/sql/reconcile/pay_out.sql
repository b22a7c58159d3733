-- What the first `units` of a queue pay. It never falls as they grow, and ends on the whole amount. Only the odd
-- picodollars are divided, and in floating point, because dividing 128-bit integers is slow.
create temp macro paid_for(units, total_units, unit_pico, odd_pico) as
    units * unit_pico + if(units = total_units, odd_pico, least(odd_pico, (odd_pico * (units / total_units))::hugeint));

-- A purse holds dollars from some parts, and a queue of attempts shares them by units. Where they come from several
-- parts, nothing says which attempt used which. So attempts and parts are each laid end to end, and an attempt is
-- charged to the parts that it lies beside. That is exact, and takes attempts + parts rows, not attempts x parts.
create temp macro pay_out(purse_table, queue_table, method_name) as table
with paying as (
    select
        purse_id, provider, day, line_id, api_key_id, model, component,
        sign(pico) as sign,
        sum(abs(pico)) over (purse order by part_id) - abs(pico) as part_start,
        sum(abs(pico)) over (purse order by part_id) as part_end,
        sum(abs(pico)) over purse as total
    from query_table(purse_table)
    join (select * exclude (pico) from parts) using (part_id)
    where pico <> 0 and day in (from target_days)
    window purse as (partition by purse_id, day, sign(pico))
),

queued as (
    select
        *,
        sum(units) over (partition by purse_id order by task_id, attempt rows unbounded preceding) as running_units
    from query_table(queue_table)
    where purse_id in (select purse_id from paying)
),

laid_out as (
    select
        purse_id,
        day,
        sign,
        task_id,
        attempt,
        paid_for(running_units - units, total_units, unit_pico, odd_pico) as claim_start,
        paid_for(running_units, total_units, unit_pico, odd_pico) as claim_end
    from queued
    join (
        select purse_id, day, sign, total_units, total // total_units as unit_pico, total % total_units as odd_pico
        from (select purse_id, sum(units) as total_units from query_table(queue_table) group by all)
        join (select distinct purse_id, day, sign, total from paying) using (purse_id)
    ) using (purse_id)
)

select
    provider, day, line_id, api_key_id, model, component, task_id,
    if(task_id is null, null, attempt) as attempt,
    if(task_id is null, 'none', method_name) as method,
    if(task_id is null, 'untagged_calls', null) as cause,
    to_usd(sign * (least(claim_end, part_end) - greatest(claim_start, part_start))) as allocated_usd
from laid_out
join paying using (purse_id, day, sign)
where least(claim_end, part_end) > greatest(claim_start, part_start);
