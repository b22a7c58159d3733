"""The one job, and its schedule."""

import dagster as dg

from tieout.pipelines.orchestration.assets import Watcher, build_assets
from tieout.pipelines.orchestration.names import Names
from tieout.schemas.project import Project

JOB = "refresh"
NIGHTLY_CRON = "0 5 * * *"  # UTC; by then the providers usually have all of yesterday


def build_definitions(project: Project, names: Names, watcher: Watcher) -> dg.Definitions:
    assets = build_assets(project, names, watcher)
    job = dg.define_asset_job(
        names.word(JOB),
        # With no partitioned asset in it, the UI launches the job without asking for days.
        selection=[spec.key for spec in assets.specs if not spec.partitions_def],
        executor_def=dg.in_process_executor,
        description="The night: reads new log lines, pulls the bills that are due and publishes the warehouse.",
    )
    nightly = dg.ScheduleDefinition(
        name=names.word("nightly"),
        job=job,
        cron_schedule=NIGHTLY_CRON,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Pulls every day that is missing, failed or not final, so one run makes up for missed nights.",
    )
    return dg.Definitions(assets=[assets], jobs=[job], schedules=[nightly])
