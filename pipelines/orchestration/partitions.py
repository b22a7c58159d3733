"""Each ledger's days in the UI, kept in step with the warehouse: red if the pull stands failed, else its figures."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date

import dagster as dg
from duckdb import DuckDBPyConnection

from tieout.pipelines.orchestration.dagster_internals import (
    DATA_VERSION_TAG,
    data_versions,
    plan_partitions,
    red_partitions,
)
from tieout.pipelines.orchestration.events import as_metadata
from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.orchestration.specs import daily_partitions
from tieout.pipelines.reports.queries import records
from tieout.pipelines.store.bills import load_records
from tieout.pipelines.store.layout import digest
from tieout.schemas.project import Project


def pulled_days(project: Project) -> dict[str, tuple[set[date], set[date]]]:
    """Each provider's days since `start`: those whose latest pull went well, and those whose latest pull failed."""
    days = {name: (set[date](), set[date]()) for name in project.config.providers}
    for (name, day), bill in load_records(project.data_dir / "store", project.config.providers).items():
        if day >= project.config.start:
            good, failed = days[name]
            (failed if bill.has_failed else good).add(day)
    return days


def update_partitions(
    context: dg.AssetExecutionContext,
    project: Project,
    names: Names,
    warehouse: DuckDBPyConnection,
    asked: Mapping[str, Collection[date]],
    failures: Collection[tuple[str, date]],
) -> None:
    """Besides the days that this run pulled, late log lines change others, and a killed run leaves good ones red."""
    for provider, (good, _) in pulled_days(project).items():
        key, own = names.ledger(provider), set(asked.get(provider, ()))
        failed = {day for name, day in failures if name == provider}
        shown = data_versions(context.instance, key)
        red = red_partitions(context.instance, key, daily_partitions(project))
        for day, figures in day_figures(warehouse, provider, good - failed):
            version = digest(figures)
            if day in own or str(day) in red or shown.get(str(day)) != version:
                metadata, tags = as_metadata(figures), {DATA_VERSION_TAG: version}
                context.log_event(dg.AssetMaterialization(key, None, metadata, str(day), tags))
        # A partition is red when a failed run planned it and did not materialize it.
        plan_partitions(context, key, sorted(map(str, failed)))


def day_figures(
    warehouse: DuckDBPyConnection, provider: str, days: Collection[date]
) -> Iterator[tuple[date, dict[str, object]]]:
    for figures in records(warehouse, "provider_days", provider=provider, days=list(days)):
        figures["dagster/partition_row_count"] = figures.pop("ledger_rows")
        yield figures.pop("day"), figures
