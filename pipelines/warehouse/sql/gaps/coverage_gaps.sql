-- A row per finding. Those that read the same are one.
select provider, day, cause, model, evidence, action, max(likely_setting) as likely_setting, sum(columns('_usd$'))
from (from found_gaps union all by name from unmatched_model union all by name from rate_difference)
group by all
