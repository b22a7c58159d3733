-- A row per model, day and component that a bill with no units charges at other than the expected rate. Where three
-- kinds of token, or two at the expected rate, are in one exact proportion to some calls, those are the calls billed:
-- others would not fit so well. A lower proportion is then a discount, and another on one line a stale price.
-- Lines that are lost at random leave nearly a proportion too, so it `is_sure` only if each line keeps it to the cent
-- or is plainly stale, and it is `confirmed`.
-- A model and day that show no proportion have the `hidden_rates`, or borrow those that are sure, within two days.
with proportional as (
    select provider, day, model_key, pairing, arg_max(ratio, (usd, component)) as common_ratio, arg_max(error, (usd, component)) as error
    from (
        select provider, day, model_key, pairing, one.component, one.ratio, one.usd, one.rounding / one.usd as error
        from compared_lines as one
        join compared_lines as other using (provider, day, model_key, pairing)
        where other.usd > 20 * other.rounding and one.usd > 100 * one.rounding and one.ratio between 0.3 and 1.005
            and abs(other.usd - one.ratio * other.listed_usd) <= other.usd * (0.002 + one.rounding / one.usd) + other.rounding
        group by all
        having count(*) >= if(one.ratio > 0.995, 2, 3)
    )
    group by all
),

paired as (
    select
        *,
        abs(usd - common_ratio * listed_usd) <= rounding + usd * (error + 1e-4) as agrees,
        bool_and(agrees or common_ratio > 0.995 and abs(ratio - 1) > 0.1) over own
            -- A small line's rounding excuses no large one.
            and max(if(agrees, (usd - rounding) / listed_usd, null)) over own
                <= 1.0002 * min(if(agrees, (usd + rounding) / listed_usd, null)) over own as is_sure,
        count(*) filter (not agrees) over own as misses,
        steady_sum(if(agrees, abs(usd - common_ratio * listed_usd), 0)) over own / steady_sum(listed_usd) over own as misfit
    from compared_lines
    join proportional using (provider, day, model_key, pairing)
    window own as (partition by provider, day, model_key, pairing)
),

sure_ratios as (select distinct provider, day, model_key, common_ratio from paired where is_sure),

-- Of two pairings that both fit, the one whose proportion other models and days share is not the chance one.
supports as (
    select provider, one.day, one.model_key, one.common_ratio, count(*) as support
    from sure_ratios as one
    join (select * replace (day + shift as day) from sure_ratios, unnest([-2, -1, 0, 1, 2]) as shifts(shift)) as other using (provider, day)
    where abs(other.common_ratio - one.common_ratio) < 0.01
    group by all
),

shown as (
    from paired
    left join supports using (provider, day, model_key, common_ratio)
    qualify ratio between 0.2 and 5
        and rank() over (partition by provider, day, model_key order by is_sure desc, support desc, misses, misfit, common_ratio desc, pairing) = 1
),

lent as (select * replace (day + shift as day) from shown, unnest([-2, -1, 0, 1, 2]) as shifts(shift) where is_sure),

-- Like tasks that were never logged can leave a proportion by chance, even to the cent, but not the same one twice.
-- With no other model or day to go by, a discount needs lines so large that a cent is a fine test.
confirmed as (
    select provider, day, model_key
    from (select distinct provider, day, model_key, common_ratio, error from shown) as one
    left join (
        select distinct
            provider, billed.day + shift as day, billed.day as other_day, model_key as other_model,
            sure.common_ratio as other_ratio, sure.error as other_error
        from (select distinct provider, day, model_key from compared_lines where usd > 200 * rounding) as billed
        left join (from shown where is_sure) as sure using (provider, day, model_key)
        cross join unnest([-2, -1, 0, 1, 2]) as shifts(shift)
    ) using (provider, day)
    group by provider, day, model_key, common_ratio, error
    having coalesce(
        bool_or(coalesce(abs(other_ratio - common_ratio) <= error + other_error + 2e-4, false))
            filter (other_day <> day or other_model <> model_key),
        common_ratio > 0.995 or error < 1e-4
    )
),

stale_prices as (
    select provider, day, model_key, component, median(ratio) as rate
    from lent
    where abs(ratio / common_ratio - 1) > 0.05 and usd > 50 * rounding
    group by all
),

discounts as (
    select provider, day, model_key, median(common_ratio) as rate
    from lent
    group by provider, day, rollup (model_key)
    having max(common_ratio) < 1.02 * min(common_ratio)
),

as_expected as (
    select provider, day, model_key
    from compared_lines
    group by provider, day, model_key, pairing
    having steady_sum(greatest(0, abs(usd - listed_usd) - rounding)) <= 0.002 * steady_sum(listed_usd) and max(usd - 100 * rounding) > 0
),

-- One model can be as expected by chance, under a discount. Several are not, so the discount has yet to begin or has ended.
undiscounted as (select provider, day from as_expected group by all having count(distinct model_key) > 1),

hidden as (
    select provider as seller, day as hidden_day, model_key as model, component as part, rate as hidden_rate
    from hidden_rates
    where model_key is not null or (provider, day) not in (from undiscounted)
),

borrowed as (
    select provider, day, model_key, component, coalesce(hidden_rate, stale.rate, own.rate, others.rate) as rate, hidden_rate
    from (select provider, day, model_key, component from compared_lines union select provider, day, model_key, component from lent)
    left join hidden on (seller, hidden_day) = (provider, day) and agree(model, model_key) and agree(part, component)
    left join stale_prices as stale using (provider, day, model_key, component)
    left join discounts as own using (provider, day, model_key)
    left join (select provider, day, rate from discounts where model_key is null) as others using (provider, day)
    -- Lost lines can offset a discount by chance, on one of the days of a model whose others show it.
    where (provider, day, model_key) not in (from as_expected) or hidden_rate is not null
        and (provider, day, model_key) in (select provider, day + shift, model_key from unmet_lines, unnest([-2, -1, 0, 1, 2]) as shifts(shift))
)

select
    provider, day, model_key, component, is_list_price,
    -- Many days' rate outweighs one day's proportion.
    coalesce(own.is_sure, false) and coalesce(abs(hidden_rate - own.rate) < 0.02, true) as is_own,
    is_own and (provider, day, model_key) in (from confirmed) as is_sure,
    if(is_own, own.rate, coalesce(borrowed.rate, own.rate)) as implied_rate
from (select * exclude (is_list_price), if(abs(usd - listed_usd) > 0.01 * usd + rounding, ratio, 1) as rate from shown) as own
full join borrowed using (provider, day, model_key, component)
join (select provider, day, bool_or(is_list_price) as is_list_price from compared_lines group by all) using (provider, day)
where abs(implied_rate - 1) > 0.01
