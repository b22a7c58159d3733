-- A row per two sources that log the same calls with no id in common. The sign is equal counts at nearly the same time.
-- Empty without rows in: copies
select
    provider, day, 'overlapping_sources' as cause, null as model, 0 as unattributed_usd, sum(list_usd) as impact_usd,
    format(
        '{} of the {} calls in {} have the same token counts, at about the same time, as a call in {}, and no id in common. {}',
        counted(count(*)), counted(any_value(calls)), log_source, original_source,
        case
            when bool_or(is_unproven) then 'They are too many for chance, so they add to no task, though the bill does not settle it.'
            when bool_and(is_dropped) then 'The bill has each once, so they add to no task.'
            else 'Each counts twice.'
        end
    ) as evidence,
    'Log the provider''s response id as request_id in both, or keep only one source for these calls.' as action
from copies
join (select provider, day, log_source, sum(calls) as calls from call_groups where day in (from target_days) group by all)
    using (provider, day, log_source)
where original_source is not null
group by provider, day, log_source, original_source
