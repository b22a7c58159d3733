-- A row per correction that a setting would end. A batch that is billed a day later needs none.
-- Empty without rows in: corrected_calls
with sized as (
    select
        fix.* exclude (is_from_next_day),
        count(*) as calls,
        if(reason like 'doubled%', sum(doubled_usd), sum(list_usd)) as impact_usd,
        if(count(distinct model) = 1, min(model), null) as model,
        sum(doubled_tokens) as doubled_tokens,
        some_of(list_sort(list(distinct source_file))) as files,
        strftime(min(timestamp), 'from %H:%M') || strftime(max(timestamp), ' to %H:%M UTC') as times
    from corrections as fix
    join corrected_calls as call
        on (call.provider, call.day) = (fix.provider, fix.day) and agree(fix.log_source, call.log_source)
        and (payer is null or payer = payer_of(call)) and minute_of(timestamp) between since_minute and until_minute - 1
    where fix.day in (from target_days) and reason not in ('late_batch', 'likely_copies')
        and (reason <> 'copies' or call_id(call) in (select call_id from copies where original_source is null))
    group by fix.provider, fix.day, reason, fix.log_source, payer, since_minute, until_minute, fix.shift_hours
),

worded as (
    select *, concat(if(calls = 1, '1 call', counted(calls) || ' calls'), ' in ', files, ' on ' || payer) as subject from sized
)

select
    provider, day, model, impact_usd, 0 as unattributed_usd,
    case when reason = 'time_zone' then reason when reason like 'doubled%' then 'cache_double_count' else 'unbilled_usage' end as cause,
    case reason
        when 'subscription' then 'The provider''s counts do not bear out ' || subject || ', so they were probably made under a subscription. They are estimated.'
        when 'another_account' then 'The bill equals the logs without ' || subject || ', so those were probably made on another account. They are estimated.'
        when 'partial_bill' then 'The bill equals the logs without ' || subject || ', ' || times
            || ', so it is for only part of the day, as a download taken during the day is. They are estimated.'
        when 'time_zone' then format(
            'The bills equal the logs if {} were made about {} hours {} than their timestamps say: they seem to be in a local time zone, such as UTC{:+03d}:00. They are matched so.',
            subject, abs(shift_hours), if(shift_hours > 0, 'later', 'earlier'), -shift_hours
        )
        when 'copies' then 'The bill equals the logs without ' || subject || ' that repeat others to the instant and the token. These duplicates add to no task.'
        else format('Logged input in {} exceeds the billed input by {} tokens, which is what was cached. They count once.', files, counted(doubled_tokens))
    end as evidence,
    case reason
        when 'subscription' then 'Set `subscription = true` on the source. If an API key paid for them, set `subscription = false`.'
        when 'another_account' then 'Add that account to [providers], and name it as `provider` on the source or on its lines.'
        when 'partial_bill' then 'Download the whole day again, or rerun it.'
        when 'time_zone' then 'Set `timezone` on the source, or log each time with its offset.'
        when 'copies' then 'Log the provider''s response id as request_id, so that copies merge.'
        else 'Log uncached input as input_tokens and the rest as cache tokens, or log the provider''s usage object as `usage`.'
    end as action
from worded
