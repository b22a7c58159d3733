-- One row: what the chosen caps and cache fixes save together. A call that a cap cuts has no cache miss left to mend.
with caps as (
    select
        role,
        coalesce(min(cap) filter (lever = 'attempt_cap'), 2147483647) as most_attempts,
        coalesce(min(cap) filter (lever = 'step_cap'), 2147483647) as most_steps
    from (select unnest($caps::struct(role varchar, lever varchar, cap int)[], recursive := true))
    group by role
),

-- On tasks that routing makes cheaper, the other levers save only on the share that is left.
routing as (select coalesce(greatest(0, 1 - $routed_usd / nullif(sum(usd), 0)), 1) as left_over from chosen_tasks where is_routed),

cut as (
    select
        sum(cuts.usd * case when is_routed then left_over else 1 end) as usd,
        any_value(outcome) as outcome, any_value(low) as low, any_value(high) as high
    from cuts
    cross join routing
    join chosen_tasks using (task)
    join caps using (role)
    where attempts > most_attempts or steps > most_steps
    group by task
),

saved as (
    select
        case when outcome = 'open' then 0 else usd end as usd, (outcome = 'accepted')::int as lost,
        case when outcome = 'open' then 0 else cut.usd * low end as low_usd, cut.usd * high as high_usd
    from cut
    union all
    select waste.usd * remaining, 0, low_usd * remaining, case when is_bounded then high_usd * remaining end
    from (select *, case when is_routed then left_over else 1 end as remaining from waste, routing) as waste
    semi join (select unnest($fixes::struct(fix varchar, role varchar, provider varchar, model varchar)[], recursive := true)) as chosen
        on chosen.fix = waste.fix and chosen.role = waste.role and chosen.model = waste.model
        and chosen.provider is not distinct from waste.provider
    left join caps on caps.role = task_role
    where not coalesce(is_cappable and not is_open and (attempts > most_attempts or steps > most_steps), false)
)

select
    coalesce(sum(usd), 0) as usd, coalesce(sum(low_usd), 0) as low_usd,
    case when count(high_usd) = count(*) then coalesce(sum(high_usd), 0) end as high_usd,
    coalesce(sum(lost), 0) as lost
from saved;
