"""The one job, and the two ways in which it is started: each night, and by `tieout run`."""

from collections.abc import Sequence
from datetime import date

import dagster as dg

from tieout.pipelines.orchestration import specs
from tieout.pipelines.orchestration.alerts import alert_on_error
from tieout.pipelines.orchestration.assets import Watcher, build_assets
from tieout.pipelines.orchestration.home import open_instance
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import Project

JOB = "refresh"
NIGHTLY_CRON = "0 5 * * *"  # UTC; by then the providers usually have all of yesterday
RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def build_definitions(project: Project, watcher: Watcher | None = None) -> dg.Definitions:
    job = dg.define_asset_job(
        JOB, description="Reads new log lines, pulls bills and publishes the warehouse."
    )
    nightly = dg.ScheduleDefinition(
        name="nightly",
        job=job,
        cron_schedule=NIGHTLY_CRON,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Pulls every day that is missing, failed or not final, so one run makes up for missed nights.",
    )
    return dg.Definitions(
        assets=[build_assets(project, watcher or Watcher())],
        jobs=[job],
        schedules=[nightly],
        executor=dg.in_process_executor,
    )


def run_in_process(
    project: Project, providers: Sequence[str], span: tuple[date, date] | None, watcher: Watcher
) -> None:
    """Pull these providers' days in `span`, or else their due days. Raises TieoutError if any failed."""
    job = build_definitions(project, watcher).resolve_job_def(JOB)
    left_out = {specs.ledger_key(name) for name in project.config.providers if name not in providers}
    with alert_on_error(project, watcher.on_warning), open_instance(project) as instance:
        try:
            job.execute_in_process(
                instance=instance,
                run_config=QUIET,
                tags=dict(zip(RANGE_TAGS, map(str, span), strict=True)) if span else None,
                asset_selection=list(set(job.asset_layer.executable_asset_keys) - left_out)
                if left_out
                else None,
            )
            return
        except dg.Failure as failure:  # the step has sent its own alert
            description = failure.description
    raise TieoutError(description)
