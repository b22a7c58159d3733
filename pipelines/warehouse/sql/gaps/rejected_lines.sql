-- A row per file and day with lines that could not be read. What they cost, where the bill shows it, is in bill_side.sql.
-- Empty without rows in: rejected_lines
select
    null as provider,
    day,
    'rejected_lines' as cause,
    null as model,
    null as impact_usd,
    0 as unattributed_usd,
    format(
        '{} of {} could not be read, from line {}: {}.',
        if(count(*) = 1, '1 line', counted(count(*)) || ' lines'), file, min(line), arg_min(reason, line)
    ) as evidence,
    'Correct the lines listed in rejected_lines, or the source''s `fields`, and run again.' as action
from rejected_lines
where is_among(day, 'target_days')
group by day, file
