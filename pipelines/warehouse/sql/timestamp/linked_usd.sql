-- A row per channel, with its dollars in slots that have steps.
select channel_id, steady_sum(usd) as usd from (select distinct channel_id, slot, usd from links) group by channel_id
