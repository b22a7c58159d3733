-- The rows of `compared_lines` for models and days that no pairing is in proportion to. They are for all the calls, with the
-- few keys nearest in size that those exceed on some line, and that have three lines large enough to test a rate.
with pairings as (
    select
        provider, day, model_key, pairing,
        max((usd - rounding) / listed_usd) <= 1.002 * min((usd + rounding) / listed_usd) as is_in_proportion,
        starts_with(pairing, 'all on ') and bool_or(usd + rounding < 0.99 * listed_usd) as is_telling,
        abs(steady_sum(usd) / steady_sum(listed_usd) - 1) as miss
    from compared_lines
    group by provider, day, model_key, pairing
    having miss < 0.85 and count(*) filter (usd > 20 * rounding) >= 3
)

from compared_lines
semi join (
    from pairings
    window model as (partition by provider, day, model_key)
    qualify is_telling and not bool_or(is_in_proportion) over model and row_number() over (model order by is_telling desc, miss, pairing) <= 4
) using (provider, day, model_key, pairing)
