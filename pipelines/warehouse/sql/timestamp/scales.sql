-- A row per option, after one more round of fitting. A task whose buckets keep coming out dearer than the weights explain
-- is a dear task. Its scale is pulled towards the usual one as by ten more steps, and the model that explains most of its
-- steps gains on the others, as far as that is clear.
with scaled as (
    select option_id, channel_id, slot, trust * usd as usd, weight * scale as weight
    from links
    join scales using (option_id)
    where usd > 0
),

totals as (select channel_id, slot, steady_sum(weight) as total from scaled group by all),

won as (
    select option_id, steady_sum(usd * weight / total) as usd
    from scaled
    join totals using (channel_id, slot)
    where total > 0
    group by option_id
),

levels as (
    select channel_id, any_value(usd) / steady_sum(weight * scale) as level
    from option_weights
    join scales using (option_id)
    join linked_usd using (channel_id)
    group by channel_id
    having steady_sum(weight * scale) > 0
),

expected as (
    select option_id, steady_sum(trust * weight * level) as usd from option_weights join levels using (channel_id) group by option_id
),

compared as (
    select *, ratio / max(ratio) over (partition by choice_id) as lead
    from (select option_id, (won.usd + 1e-15) / (expected.usd + 1e-15) as ratio from won join expected using (option_id))
    join model_options using (option_id)
)

select
    option_id,
    least(1e6, (steps * ratio + 10 * presence * lead ** (1 + clarity)) / (steps + 10) * lead ** (clarity / 2)) + 1e-6 as scale
from compared
