-- A row per charge, with the dollars that may be for work whose counts the logs lack: what no call covers and, on a
-- bill with no units, what calls may have been given too much.
select provider, day, model_key, (pico - covered_pico) / 1e12 + covered_pico / 1e12 * (1 - coalesce(least_factor, 1)) as spare_usd
from matched_charges
left join (from doubted_charges where doubt = 'inferred_units') using (charge_id)
