-- The warehouse's own scalar macros. schemas/metrics.py describes each. They use nothing that DuckDB 1.4 lacks.

-- DuckDB divides decimals in floating point, so this divides whole picodollars.
create macro usd_per(usd, n) as (
    (((usd::decimal(25, 12) * 1000000000000::decimal(13, 0))::hugeint + sign(usd) * (n // 2)) // nullif(n, 0))::decimal(26, 0)
    * 0.000000000001::decimal(12, 12)
)::decimal(38, 12);

-- A null `more_usd` is no bound. Doubts that overlap can add up to more than the cost, which is still not below zero.
create macro certainty_of(total_usd, doubted_usd, less_usd, more_usd, is_complete) as case
    when is_complete and more_usd is not null and 100 * greatest(doubted_usd, less_usd, more_usd) <= abs(total_usd)
        then {certainty: 'exact', low_usd: total_usd, high_usd: total_usd}
    else {
        certainty: case when is_complete then 'approximate' else 'unknown' end,
        low_usd: least(total_usd, greatest(total_usd - less_usd, 0)),
        high_usd: case when is_complete and more_usd is not null then total_usd + greatest(more_usd, 0) end
    }
end;

create macro hit_rate(uncached, reads, writes) as reads / nullif(uncached + reads + writes, 0);

-- The values at sorted[floor(p * n)] for p = 0.5, 0.9, 0.95 and 0.99, negated. quantile_disc takes
-- sorted[ceil(p * n) - 1], which is that same rule counted from the other end.
create macro negated_percentiles(amount) as quantile_disc(-amount, [0.50, 0.10, 0.05, 0.01]);

create macro agree(one, other) as coalesce(one = other, true);

create macro is_between(day, first_day, last_day) as
    (first_day is null or day >= first_day::date) and (last_day is null or day <= last_day::date);

-- As `dollars` in schemas/wording.py: cents from a dollar up, and below that enough places to tell cheap tasks apart.
create macro usd_text(usd) as (case when usd < 0 then '-' else '' end) || format(
    '${:,.' || case when abs(usd) >= 1 or usd = round(usd, 2) then 2 else least(12, 2 - floor(log10(abs(usd))))::int end || 'f}',
    abs(usd)::double
);

create macro label_of(part, name) as case name
    when 'role' then part.role
    when 'variant' then part.variant
    when 'release' then part.release
    when 'run_id' then part.run_id
    when 'model' then part.model
    when 'task_id' then part.task_id
    when 'provider' then part.provider
    when 'workspace' then part.workspace
    when 'api_key' then part.api_key
    else part.labels[name]
end;

-- An owner's labels include what sheets gave it. Those are for another team, say, where the call names its own.
create macro with_owner(labels, logged_labels, owner_labels) as map_from_entries(list_sort(map_entries(case
    when list_bool_or(list_transform(
        map_entries(owner_labels::json::map(varchar, varchar)), lambda pair: logged_labels[pair['key']] <> pair['value']
    )) then map_concat(owner_labels::json::map(varchar, varchar), labels)
    else map_concat(labels, coalesce(owner_labels, '{}')::json::map(varchar, varchar))
end)));

create macro has_labels(part, pairs) as coalesce(len(pairs::varchar[][]), 0) = 0 or list_bool_and(
    list_transform(pairs::varchar[][], lambda pair: coalesce(label_of(part, pair[1]), '') = pair[2])
);
