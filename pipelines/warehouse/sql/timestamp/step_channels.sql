-- A row per kind of step and channel that it may claim.
from possible_channels where is_trusted or key_id not in (select key_id from key_verdicts where not follows_steps)
