-- The rows of `rerun_work`, each under its task and release.
select * replace ({task_id: task_id, release: release} as task_id) from with_release('rerun_work', first_at)
