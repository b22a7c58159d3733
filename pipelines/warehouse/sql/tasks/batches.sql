-- A row per batch, with its stretch of history.
select batch, min(since_day), max(until_day) from stale_tasks group by batch order by batch
