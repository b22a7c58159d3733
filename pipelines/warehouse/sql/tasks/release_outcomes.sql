-- Those tasks' outcomes, each under its task and release.
select * replace ({task_id: task_id, release: release} as task_id) from with_release('task_outcomes', counts_at)
