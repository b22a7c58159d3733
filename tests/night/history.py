"""What Dagster has on record for a project."""

from datetime import date

import dagster as dg

from tieout.pipelines.orchestration.home import open_instance
from tieout.pipelines.orchestration.specs import daily_partitions
from tieout.schemas.project import load_project

COLOURS = {"MATERIALIZED": "green", "FAILED": "red", "IN_PROGRESS": "running"}


def history(project):
    return open_instance(load_project(project.config))


def colours(project, instance, provider):
    """The colour of each partition that has one, by the call that the UI makes."""
    key, days = dg.AssetKey([provider, "ledger"]), daily_partitions(load_project(project.config))
    statuses = instance.get_status_by_partition(key, days.get_partition_keys(), days)
    return {date.fromisoformat(day): COLOURS[status.name] for day, status in statuses.items() if status}


def shown(instance, provider, day):
    """A partition's materializations, latest first, as their figures."""
    chosen = dg.AssetRecordsFilter(dg.AssetKey([provider, "ledger"]), asset_partitions=[str(day)])
    return [
        {name: figure.value for name, figure in record.asset_materialization.metadata.items()}
        for record in instance.fetch_materializations(chosen, limit=10).records
    ]
