"""What Dagster has on record for a project."""

from datetime import date

from tieout.pipelines.orchestration import specs
from tieout.pipelines.orchestration.home import open_instance
from tieout.schemas.project import load_project

COLOURS = {"MATERIALIZED": "green", "FAILED": "red", "IN_PROGRESS": "running"}


def history(project):
    return open_instance(load_project(project.config))


def colours(project, instance, provider):
    """The colour of each partition that has one, by the call that the UI makes."""
    key = specs.ledger_key(provider)
    [days] = [
        spec.partitions_def for spec in specs.asset_specs(load_project(project.config)) if spec.key == key
    ]
    statuses = instance.get_status_by_partition(key, days.get_partition_keys(), days)
    return {date.fromisoformat(day): COLOURS[status.name] for day, status in statuses.items() if status}
