-- What some units cost, in picodollars. None cost nothing, even with no price.
create macro cost(units, pico) as if(coalesce(units, 0) = 0, 0, units::hugeint * pico);

-- What a call's audio, image and video tokens cost beyond as many of text.
create macro media_surcharge(media_tokens, price) as coalesce(list_sum([
    cost(part['value'], to_pico((price.media_usd ->> part['key'])::decimal(38, 12)) - case base_of(part['key'])
        when 'input' then price.input_pico when 'output' then price.output_pico else price.cache_read_pico
    end)
    for part in media_parts(media_tokens)
]), 0);

-- Some calls' `media_tokens`, joined by commas, as one.
create macro media_sum(joined) as list_transform([from_json('[' || joined || ']', '["map(varchar, bigint)"]')], lambda calls:
    to_json(map_from_entries([
        (name, list_sum([call[name] for call in calls])::bigint)
        for name in list_sort(list_distinct(flatten([map_keys(call) for call in calls])))
    ]))
)[1]::varchar;

-- Few prices change by the hour. An undated line is priced as at noon.
create macro holds_at(price, moment) as
    if(price.since_minute is null, true, coalesce(minute_of(moment), 720) between price.since_minute and price.until_minute - 1);

-- Should two groups of one day ever get the same id, the audit of their grain fails.
create macro group_of(shared) as (hash(shared) >> 1)::bigint;
