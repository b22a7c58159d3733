-- A row per model and day whose logged input exceeds the billed input by about the cached tokens: the log's input includes
-- them. It may count them again as cached, or leave the bill's cache lines with no claim.
-- Empty without rows in: matched_claims where off_bill is null and unplaced > 0
with excess as (
    select
        provider, day, model_key,
        min(model) as model,
        steady_sum(if(component = 'input', units * unplaced, 0)) as excess_tokens,
        steady_sum(if(component = 'input', list_value * unplaced, 0)) as excess_usd,
        max(if(component = 'output', unplaced, 0)) as output_excess,
        excess_tokens / sum(if(component = 'input', units, 0)) as input_excess
    from matched_claims
    where off_bill is null and day in (from target_days)
    group by provider, day, model_key
    having excess_tokens >= 500  -- no provider caches a shorter prompt
),

logged as (
    select
        provider, day, model_key,
        sum(cache_read_tokens) as reads,
        sum(cache_read_tokens + cache_write_tokens) as cached,
        some_of(list_sort(list(distinct source_file))) as files
    from call_groups
    join (from model_keys semi join excess using (provider, day)) using (provider, day, model)
    where input_tokens >= cache_read_tokens
    group by provider, day, model_key
),

unclaimed as (
    select
        provider, day, model_key,
        steady_sum(if(component = 'cache_read', tokens, 0)) as reads,
        steady_sum(tokens) as cached
    from (select *, coalesce(units, list_value / rate) * (1 - logged_share) as tokens from untagged_charges)
    where starts_with(component, 'cache_')
    group by all
)

select
    excess.*,
    files,
    not coalesce(excess_tokens between 0.7 * coalesce(nullif(logged.reads, 0), logged.cached) and 1.05 * logged.cached, false) as leaves_cache_lines
from excess
left join logged using (provider, day, model_key)
left join unclaimed using (provider, day, model_key)
join bill_days using (provider, day)
-- Duplicates, and calls on another account, are in excess on output too: the bill covers as little of it.
where (input_excess > 1.5 * output_excess or 5 * (1 - input_excess) < 1 - output_excess) and (
    not leaves_cache_lines
    or excess_tokens between 0.7 * unclaimed.reads and 1.05 * unclaimed.cached
        -- Where a bill stops within its day, a few calls on either side of that moment can look the same.
        and (covers_until is null or coalesce(logged.cached, 0) < unclaimed.cached)
)
