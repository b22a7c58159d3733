-- A row per session and `$totalling` source that adds it up, where another source has its calls too.
select distinct log_source, run_id
from lines
semi join (select run_id from lines where kind = 'call' and not list_contains($totalling, log_source)) using (run_id)
where list_contains($totalling, log_source)
