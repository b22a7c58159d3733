-- What the stages share.
-- Money is split as whole picodollars, because DuckDB divides decimals in floating point.
create macro to_pico(usd) as (usd::decimal(25, 12) * 1000000000000::decimal(13, 0))::hugeint;
create macro to_usd(pico) as (pico::decimal(26, 0) * 0.000000000001::decimal(12, 12))::decimal(38, 12);

-- One member's share, given its weight and the running weight up to it. The shares add up to `amount` exactly.
create macro share(amount, weight, running_weight, total_weight) as
    amount::hugeint * running_weight // total_weight - amount::hugeint * (running_weight - weight) // total_weight;

-- A sum of doubles depends on the order of the rows. This one does not, so that runs repeat.
create macro steady_sum(value) as sum((value * 1e18)::hugeint)::double / 1e18;

create macro is_token(component) as
    component in ('input', 'cache_read', 'cache_write', 'cache_write_1h', 'output');
create macro is_tool(component) as component in ('web_search', 'file_search', 'code_execution');

-- A log's clock and the provider's can disagree, and a call can be stamped at its start or its end.
-- A batch can be billed hours from when it is logged.
create macro is_after_midnight(moment, tier) as coalesce(moment::time < time '00:10' or tier = 'batch', false);
create macro is_before_midnight(moment, tier) as coalesce(moment::time >= time '23:50' or tier = 'batch', false);

create macro clamp(value, low, high) as case when value < low then low when value > high then high else value end;

-- Two sides agree unless both say, and differ.
create macro agree(one, other) as coalesce(one = other, true);


-- The keys, or scopes, that logged work may have used: the line's own, or else its source's. Null is any.
create macro usable(own, of_source) as if(own is null, of_source::json::varchar[], [own]);
create macro is_named(names, id, name) as coalesce(list_contains(names, id) or list_contains(names, name), false);

-- Whether work under these keys, or scopes, could be the bill's one. Console downloads give names where logs give ids,
-- so names that the bill does not list (see `unlisted_names`) rule out none that it knows only by name, unless
-- the source has `declared` others.
create macro could_be(names, are_unlisted, id, name, declared := null) as
    names is null or id is null or is_named(names, id, name)
    or coalesce(are_unlisted and id = name and (declared is null or is_named(usable(null, declared), id, name)), false);

-- What finds the tags that surely cover some work: the one key, or the one scope, that it names.
create macro sole_lookups(keys, scopes) as
    [if(len(keys) = 1, 'key ' || keys[1], null), if(len(scopes) = 1, 'scope ' || scopes[1], null)];

-- Whether a row of `prices` is for this item, at some size of prompt.
create macro is_price_of(price, item) as
    price.provider is not distinct from item.provider and price.day is not distinct from item.day
    and price.model is not distinct from item.model and price.service_tier is not distinct from item.service_tier
    and price.speed is not distinct from item.speed and price.inference_geo is not distinct from item.inference_geo;

-- The list price of one unit. A logged tool fee is counted in picodollars.
create macro rate_of(price, component) as case component
    when 'input' then price.input_usd
    when 'cache_read' then price.cache_read_usd
    when 'cache_write' then price.cache_write_usd
    when 'cache_write_1h' then price.cache_write_1h_usd
    when 'output' then price.output_usd
    when 'web_search' then price.web_search_usd
    when 'tool_fees' then 0.000000000001
end;

-- What the first `units` of many pay. It never falls as they grow, and ends on the whole amount. Only the odd
-- picodollars are divided, and in floating point, because dividing 128-bit integers is slow.
create macro paid_for(units, total_units, unit_pico, odd_pico) as
    units * unit_pico + if(units = total_units, odd_pico, least(odd_pico, (odd_pico * (units / total_units))::hugeint));

-- Shares each group's `amounts` (day, charge_id, pico) among its `users` (task_id, attempt, units). Where the dollars come
-- from several charges, nothing says which attempt used which. So attempts and charges are each laid end to end, and an
-- attempt pays the charges that it lies beside. That is exact, and takes attempts + charges rows, not their product.
create macro split_among_attempts(amounts, users, method_name) as table
with paying as (
    select
        group_id, day, charge_id,
        sign(pico) as sign,
        sum(abs(pico)) over (alike order by charge_id) as charge_end,
        charge_end - abs(pico) as charge_start,
        sum(abs(pico)) over alike as total
    from query_table(amounts)
    where pico <> 0
    window alike as (partition by group_id, day, sign(pico))
),

queued as (
    select *, sum(units) over (partition by group_id order by task_id, attempt rows unbounded preceding) as running_units
    from query_table(users)
    where group_id in (select group_id from paying)
),

laid_out as (
    select
        group_id, day, sign, task_id, attempt,
        paid_for(running_units - units, total_units, unit_pico, odd_pico) as attempt_start,
        paid_for(running_units, total_units, unit_pico, odd_pico) as attempt_end
    from queued
    join (
        select group_id, day, sign, total_units, total // total_units as unit_pico, total % total_units as odd_pico
        from (select group_id, sum(units) as total_units from query_table(users) group by all)
        join (select distinct group_id, day, sign, total from paying) using (group_id)
    ) using (group_id)
)

select
    charge_id, task_id,
    if(task_id is null, null, attempt) as attempt,
    if(task_id is null, 'none', method_name) as method,
    if(task_id is null, 'untagged_calls', null) as cause,
    sign * (least(attempt_end, charge_end) - greatest(attempt_start, charge_start)) as pico
from laid_out
join paying using (group_id, day, sign)
where least(attempt_end, charge_end) > greatest(attempt_start, charge_start);

-- The warehouse's own macros, under their own names.
create macro usd_text(usd) as draft.usd_text(usd);
create macro hit_rate(uncached, reads, writes) as draft.hit_rate(uncached, reads, writes);

create macro counted(count) as format('{:,}', round(count)::hugeint);

-- The first few of some names, in a sentence.
create macro some_of(names) as
    array_to_string(names[:5], ', ') || if(len(names) > 5, format(' and {} more', len(names) - 5), '');
