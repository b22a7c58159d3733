-- A row per channel. Calls that the two sides put in different slots leave noise that can swamp a few lost calls. Then only
-- the day's total means anything, and lost calls can be given that safely because each is capped.
select * exclude (usd) replace (if(is_noisy, 86400, width) as width)
from (
    select *, coalesce(usd > 1.2 * left_usd and (select bool_and(terms.is_lost) from steps), false) as is_noisy
    from metered_channels
    left join (select channel_id, steady_sum(usd) as usd from open_slots group by all) using (channel_id)
)
