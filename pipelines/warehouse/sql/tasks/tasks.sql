-- A row per task of this batch.
select task_id from stale_tasks where batch = $batch
