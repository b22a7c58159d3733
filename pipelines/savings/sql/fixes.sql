-- A row per fix, role and model. A short run cannot show whether it is one conversation, so its role's runs speak for it.
create or replace temp table waste as
select * replace (
    case when is_short and is_scattered and fix in ('off', 'changed', 'expired') then 'unsure' else fix end as fix,
    if(is_rewriting, 0, firm_usd) as firm_usd,
    if(is_rewriting, 0, low_usd) as low_usd
)
from (
    select
        *,
        4 * sum(shorter) over alike > sum(pairs) over alike as is_scattered,
        -- Where prompts shrink as often as they miss, the misses may be the rewrites that came out longer.
        fix in ('off', 'changed') and sum(shorter) over same_fix >= sum(misses) over same_fix as is_rewriting
    from waste
    window alike as (partition by role, provider, model), same_fix as (partition by role, provider, model, fix)
);

select
    fix, role, provider, model,
    coalesce(bool_or(pays_for_writes), false) as pays_for_writes,
    coalesce(bool_or(has_long_price), false) as has_long_price,
    sum(usd) as usd, sum(firm_usd) as firm_usd,
    sum(low_usd) as low_usd, case when bool_and(is_bounded) then sum(high_usd) end as high_usd,
    sum(misses) as calls, sum(tokens) as tokens, sum(cache_gain_usd) as cache_gain_usd
from waste
group by fix, role, provider, model
having sum(misses) > 0
order by round(sum(usd), 6) desc, fix, role, provider, model;
