-- One row per gap that recurs, over all its days, with the words of its largest finding. The most dollars come first.
with found as (
    from gaps_between(first_day := $first, last_day := $last)
    where ($provider is null or provider = $provider) and ($cause is null or cause = $cause)
),

-- Spend that no log holds is a matter for whoever has the key, whatever the model.
payers as (
    select provider, day, cause::varchar as cause, workspace, api_key_id, api_key, sum(allocated_usd) as unattributed_usd
    from allocations
    where cause in ('unlogged_usage', 'no_usage_detail', 'owned') and is_between(day, $first, $last)
    group by all
    having sum(allocated_usd) <> 0
),

keyed as (
    select
        payers.*,
        first(columns(['evidence', 'action']) order by
            contains(evidence, coalesce(api_key, workspace)) desc, abs(found.unattributed_usd) desc, evidence)
    from payers
    join found using (provider, day, cause)
    group by all
),

findings as (
    from keyed
    union all by name
    select
        *,
        -- These say which task they are about, or why a bill is missing, only in their words.
        if(cause in ('missing_bill', 'reused_task_id', 'unmatched_outcome'), split_part(evidence, '. ', 1).rtrim('.'), null) as subject
    from found
    anti join payers using (provider, day, cause)
)

select
    provider, cause, model, workspace, api_key_id, max(api_key) as api_key, action,
    coalesce(list(distinct day) filter (day is not null), []) as days,
    sum(unattributed_usd) as unattributed_usd,
    sum(impact_usd) as impact_usd,
    first(columns(['day', 'evidence', 'likely_setting']) order by greatest(abs(unattributed_usd), abs(impact_usd)) desc, day desc, evidence)
from findings
group by provider, cause, model, workspace, api_key_id, subject, action
order by greatest(abs(sum(unattributed_usd)), abs(sum(impact_usd))) desc, max(day) desc, provider, cause, model, api_key, evidence;
