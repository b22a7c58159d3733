-- A row per channel and slot with dollars for steps to share.
from open_slots anti join (from channels where is_noisy) using (channel_id)
union all
select channel_id, 0, left_usd from channels where is_noisy
