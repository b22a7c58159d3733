-- A row per time that a day's bill changed.
-- Empty without rows in: restatements
select
    provider,
    day,
    'restated' as cause,
    null as model,
    0 as unattributed_usd,
    abs(current_usd - previous_usd) as impact_usd,
    format(
        'The bill went from {} to {}, as seen at {} UTC.',
        usd_text(previous_usd), usd_text(current_usd), strftime(seen_at, '%Y-%m-%d %H:%M')
    ) as evidence,
    'Task costs already follow the new bill. Correct any figure that was passed on before then.' as action
from restatements
where day in (from target_days)
