-- What the stages share.
-- Money is split as whole picodollars, because DuckDB divides decimals in floating point.
create macro to_pico(usd) as (usd::decimal(25, 12) * 1000000000000::decimal(13, 0))::hugeint;
create macro to_usd(pico) as (pico::decimal(26, 0) * 0.000000000001::decimal(12, 12))::decimal(38, 12);

-- One member's share, given its weight and the running weight up to it. The shares add up to `amount` exactly.
create macro share(amount, weight, running_weight, total_weight) as
    amount::hugeint * running_weight // total_weight - amount::hugeint * (running_weight - weight) // total_weight;

-- Whether a day, or the lack of one, is in a table of days. Naming the first outright lets DuckDB skip earlier history.
create macro is_among(day, days) as
    (day >= getvariable('first_of_' || days) or day is null or day = filed_day(null))
    and filed_day(day) in (from query_table(days));

-- A sum of doubles depends on the order of the rows. This one does not, so that runs repeat.
create macro steady_sum(value) as sum((value * 1e18)::hugeint)::double / 1e18;

-- Audio, image and video tokens are components of their own, such as `input_audio`. Logs count them within the base one.
create macro base_of(component) as regexp_replace(component, '_(audio|image|video)$', '');
create macro media_parts(media_tokens) as map_entries(from_json(media_tokens, '"map(varchar, bigint)"'));

-- Where they cost what text does, one side may count them apart while the other does not.
create macro may_stand_for(one, other) as
    base_of(one.component) = base_of(other.component) and coalesce(abs(one.rate::double - other.rate::double) < 1e-13, true);

create macro is_token(component) as
    base_of(component) in ('input', 'cache_read', 'cache_write', 'cache_write_1h', 'output');
create macro is_tool(component) as component in ('web_search', 'file_search', 'code_execution');

-- A log's clock and the provider's can disagree, and a call can be stamped at its start or its end.
-- A batch can be billed hours from when it is logged.
create macro is_after_midnight(moment, tier) as coalesce(moment::time < time '00:10' or tier = 'batch', false);
create macro is_before_midnight(moment, tier) as coalesce(moment::time >= time '23:50' or tier = 'batch', false);

-- In dollars, the most that one step with no counts can have cost, and what the steps of a task seldom average more than.
create macro dearest_step() as 25;
create macro usual_step_limit() as 1;

create macro clamp(value, low, high) as case when value < low then low when value > high then high else value end;

-- Two sides agree unless both say, and differ.
create macro agree(one, other) as draft.agree(one, other);


-- The keys, or scopes, that logged work may have used: the line's own, or else its source's. Null is any.
create macro usable(own, of_source) as if(own is null, of_source::json::varchar[], [own]);
create macro is_named(names, id, name) as coalesce(list_contains(names, id) or list_contains(names, name), false);

-- Whether work under these keys, or scopes, could be the bill's one. Console downloads give names where logs give ids,
-- so names that the bill does not list (see `unlisted_names`) rule out none that it knows only by name, unless
-- the source has `declared` others.
create macro could_be(names, are_unlisted, id, name, declared := null) as
    names is null or id is null or is_named(names, id, name)
    or coalesce(are_unlisted and id = name and (declared is null or is_named(usable(null, declared), id, name)), false);

-- What stands for the keys of a crowd, which merged_charges.sql matches as one.
create macro many_keys() as '(many keys)';
create macro is_crowd(members) as members > 100;

-- What finds the tags that surely cover some work: the one key, or the one scope, that it names.
create macro sole_lookups(keys, scopes) as
    [if(len(keys) = 1, 'key ' || keys[1], null), if(len(scopes) = 1, 'scope ' || scopes[1], null)];

-- Whether a row of `prices` is for this item, at some size of prompt.
create macro is_price_of(price, item) as
    price.provider is not distinct from item.provider and price.day is not distinct from item.day
    and price.model is not distinct from item.model and price.service_tier is not distinct from item.service_tier
    and price.speed is not distinct from item.speed and price.inference_geo is not distinct from item.inference_geo;

-- The list price of one unit. A logged tool fee is counted in picodollars.
create macro rate_of(price, component) as coalesce((price.media_usd ->> component)::decimal(38, 12), case base_of(component)
    when 'input' then price.input_usd
    when 'cache_read' then price.cache_read_usd
    when 'cache_write' then price.cache_write_usd
    when 'cache_write_1h' then price.cache_write_1h_usd
    when 'output' then price.output_usd
    when 'web_search' then price.web_search_usd
    when 'tool_fees' then 0.000000000001
end);

-- A bill's free tokens are standard calls to whoever made them.
create macro is_free_tier(tier) as coalesce(tier = 'incentivized', false);
create macro called_tier(tier) as if(is_free_tier(tier), 'standard', tier);

-- Bill lines or usage rows, each with its model's key and its list price.
create macro with_rates(metered) as table
select
    item.*,
    price.model_key,
    price.top_markup,
    -- A search line may name no model, and a provider charges the same for a search with any.
    coalesce(rate_of(price, component), if(component = 'web_search', search_usd, null))::double as rate
from (
    select * replace (called_tier(service_tier) as service_tier), is_free_tier(metered_row.service_tier) as is_free
    from query_table(metered) as metered_row
) as item
join (select *, max(web_search_usd) over (partition by provider, day) as search_usd from prices) as price
    on is_price_of(price, item) and if(context_window = 'long', up_to_tokens is null, above_tokens = 0);

-- What tells an attempt's calls apart in reports. Its number travels with their dollars, and `spend` spells it out.
create macro caller_of(call, model) as (hash(call.role, call.variant, call.release, call.run_id, call.labels, model) >> 1)::bigint;
create macro as_labels(text) as
    case when text is null then map {} else map_from_entries(list_sort(map_entries(text::json::map(varchar, varchar)))) end;

create macro minute_of(moment) as hour(moment) * 60 + minute(moment);
create macro prompt_tokens(call) as call.input_tokens + call.cache_read_tokens + call.cache_write_tokens;

-- What a correction knows a call's key or scope by, and the call itself.
create macro payer_of(call) as coalesce(call.api_key_id, call.scope_id, call.source_keys, call.source_scopes);
create macro call_id(call) as hash(call.source_file, call.log_head, call.source_line, call.timestamp, call.request_id, call.model);

-- The calls that look like copies: of the same call in the same source, to the instant and the token, or of one with the
-- same counts within minutes in a better source (`original_source`), where too many are alike for chance.
create macro copies_among(logged) as table
with sized as not materialized (
    -- Sources differ on how much of a prompt was cached, but not on its size.
    select *, call_id(call) as call_id, hash(provider, day, prompt_tokens(call), output_tokens) as size
    from query_table(logged) as call
    where prompt_tokens(call) + output_tokens > 0
),

alike as (
    select
        *,
        row_number() over (partition by size, log_source order by timestamp, source_file, source_line, log_head) as place,
        row_number() over (partition by size, log_source, task_id, model, timestamp, request_id order by source_file, source_line, log_head) > 1 as is_repeat
    from sized
    where size in (select size from sized group by size having count(*) > 1)
),

sources as (
    -- Of two calls, one that names a task is the better, and then one from a source that names tasks outright.
    select provider, day, log_source, count(*) as calls, (not ends_with(log_source, '(native)'), log_source) as rank
    from sized
    group by provider, day, log_source
),

twins as (
    select copy.call_id, min(original.log_source) as original_source, min(original.task_id) as original_task, copy.provider, copy.day, copy.log_source
    from (from alike join sources using (provider, day, log_source)) as copy
    join (from alike join sources using (provider, day, log_source)) as original using (size, place)
    where (original.task_id is null, original.rank) < (copy.task_id is null, copy.rank) and original.log_source <> copy.log_source
        and abs(epoch(copy.timestamp - original.timestamp)) < 600
    group by copy.call_id, copy.provider, copy.day, copy.log_source
    qualify 100 * count(*) over (partition by copy.provider, copy.day, copy.log_source) >= min(least(copy.calls, original.calls))
)

select call_id, alike.provider, alike.day, alike.log_source, original_source, original_task, task_id, list_usd
from alike
left join twins using (call_id)
where is_repeat or original_source is not null;

-- The calls of some days that a better source has too, by the logs alone: most of a task's calls are in both, with the
-- same counts, and so are ten of different lengths. One source may be in local time, or count cached tokens as input.
create macro twins_among(logged, days) as table
with near as not materialized (
    select *, call_id(call) as call_id, prompt_tokens(call) as prompt, (not ends_with(log_source, '(native)'), log_source) as rank
    from query_table(logged) as call
    semi join (select provider, day + shift as day from query_table(days), unnest([-1, 0, 1]) as shifts(shift)) using (provider, day)
    where day >= (select min(day) - 1 from query_table(days)) and task_id is not null and output_tokens > 0 and not is_subscription
),

sized as (
    from (
        select
            call_id, provider, day, log_source, rank, task_id, timestamp, output_tokens, list_usd,
            hash(provider, task_id, output_tokens, unnest(list_distinct([
                prompt,
                if(input_tokens >= cache_read_tokens, prompt - cache_read_tokens, null),
                if(input_tokens >= cache_read_tokens + cache_write_tokens, input_tokens, null)
            ]))) as size
        from near
        semi join (select task_id from near group by all having min(log_source) <> max(log_source)) using (task_id)
    )
    qualify count(*) over (partition by size, log_source, day) = 1
),

paired as (
    select copy.* exclude (rank, timestamp, size), min(original.log_source) as original_source
    from (from sized semi join query_table(days) using (provider, day)) as copy
    join sized as original using (size)
    where original.rank < copy.rank and abs(epoch(copy.timestamp - original.timestamp)) < 14 * 3600 + 600
        and (abs(epoch(copy.timestamp - original.timestamp)) + 600) % 1800 < 1200
    group by all
)

select * exclude (output_tokens, calls)
from (
    from paired
    join (select provider, day, log_source, task_id, count(*) as calls from near group by all) using (provider, day, log_source, task_id)
    qualify 2 * count(*) over (partition by provider, day, log_source, task_id) >= calls
)
qualify count(distinct output_tokens) over (partition by provider, day, log_source) >= 10;

-- What the first `units` of many pay. It never falls as they grow, and ends on the whole amount. Only the odd
-- picodollars are divided, and in floating point, because dividing 128-bit integers is slow.
create macro paid_for(units, total_units, unit_pico, odd_pico) as
    units * unit_pico + if(units = total_units, odd_pico, least(odd_pico, (odd_pico * (units / total_units))::hugeint));

-- Shares each group's `amounts` (day, charge_id, pico) among its `users` (task_id, attempt, caller_id, units). Where the dollars come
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
    select *, sum(units) over (partition by group_id order by task_id, attempt, caller_id rows unbounded preceding) as running_units
    from query_table(users)
    where group_id in (select group_id from paying)
),

laid_out as (
    select
        group_id, day, sign, task_id, attempt, caller_id,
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
    caller_id,
    if(task_id is null, 'none', method_name) as method,
    if(task_id is null, 'untagged_calls', null) as cause,
    sign * (least(attempt_end, charge_end) - greatest(attempt_start, charge_start)) as pico
from laid_out
join paying using (group_id, day, sign)
where least(attempt_end, charge_end) > greatest(attempt_start, charge_start);

-- The warehouse's own macros, under their own names.
create macro label_of(part, name) as draft.label_of(part, name);
create macro is_between(day, first_day, last_day) as draft.is_between(day, first_day, last_day);
create macro usd_text(usd) as draft.usd_text(usd);
create macro certainty_of(total_usd, doubted_usd, less_usd, more_usd, is_complete) as
    draft.certainty_of(total_usd, doubted_usd, less_usd, more_usd, is_complete);
create macro hit_rate(uncached, reads, writes) as draft.hit_rate(uncached, reads, writes);

create macro counted(count) as format('{:,}', round(count)::hugeint);

-- The first few of some names, in a sentence.
create macro some_of(names) as
    array_to_string(names[:5], ', ') || if(len(names) > 5, format(' and {} more', len(names) - 5), '');
