-- A row per two sources that log the same calls with no id in common. The sign is equal counts at nearly the same time.
with sources as (
    select provider, day, log_source, sum(calls) as calls
    from call_groups
    where day in (from target_days)
    group by provider, day, log_source
    qualify count(*) over (partition by provider, day) > 1
),

counted as (
    select
        provider, day, log_source, timestamp, list_usd, output_tokens,
        -- Sources differ on how much of a prompt was cached, but not on its size.
        input_tokens + cache_read_tokens + cache_write_tokens as prompt_tokens
    from calls
    semi join sources using (provider, day)
    where exists (from sources) and input_tokens + cache_read_tokens + cache_write_tokens > 0
),

alike as (
    select
        provider, day, prompt_tokens, output_tokens, log_source,
        count(*) as calls, min(timestamp) as first_at, max(timestamp) as last_at, min(list_usd) as list_usd
    from counted
    group by all
),

twins as (
    select
        provider,
        day,
        one.log_source as one_source,
        other.log_source as other_source,
        sum(least(one.calls, other.calls)) as calls,
        sum(least(one.calls, other.calls) * least(one.list_usd, other.list_usd)) as list_usd
    from alike as one
    join alike as other using (provider, day, prompt_tokens, output_tokens)
    where one.log_source < other.log_source
        and greatest(one.first_at, other.first_at) < least(one.last_at, other.last_at) + interval 10 minutes
    group by all
)

select
    twins.provider,
    twins.day,
    'overlapping_sources' as cause,
    null as model,
    0 as unattributed_usd,
    list_usd as impact_usd,
    format(
        '{} of the {} calls in {} have the same token counts, within minutes, as a call in {}, and no id in common. '
        || 'Each counts twice.',
        counted(twins.calls), counted(one.calls), one_source, other_source
    ) as evidence,
    'Log the provider''s response id as request_id in both, or keep only one source for these calls.' as action
from twins
join sources as one on (one.provider, one.day, one.log_source) = (twins.provider, twins.day, one_source)
join sources as other on (other.provider, other.day, other.log_source) = (twins.provider, twins.day, other_source)
-- Among many calls a few are alike by chance.
where twins.calls * 100 >= least(one.calls, other.calls)
