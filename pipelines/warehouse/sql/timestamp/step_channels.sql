-- A row per kind of step and channel that it may claim: on a key that it names, that follows the steps, or that is the
-- only one. A few lines are no evidence for more dollars than model calls can cost. Lost calls have a cap of their own.
select terms_id, channel_id, width, is_lost, follows_steps
from possible_channels
join key_verdicts using (key_id)
where if(is_trusted or follows_steps, is_lost or usd_a_step <= dearest_step(), follows_steps is null and is_only_key and usd_a_step <= 5)
