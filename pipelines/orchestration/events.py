"""What a run tells Dagster: the figures that it published, and its checks."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import dagster as dg
from duckdb import DuckDBPyConnection

from tieout.connectors.days import DAY
from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.refresh import Refresh
from tieout.pipelines.reports.queries import query, records
from tieout.pipelines.warehouse.audits import offenders
from tieout.pipelines.warehouse.stages import lineage
from tieout.schemas.wording import describe_days


def logs_read(names: Names, result: Refresh) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(
        names.logs, metadata={"files": result.log_files, "new_lines": result.new_log_lines}
    )


def tables_published(names: Names, warehouse: DuckDBPyConnection) -> Iterator[dg.AssetMaterialization]:
    """In the order of the stages, or the UI would take a table for older than its parents."""
    for name in lineage():
        [(rows,)] = warehouse.table(name).count("*").fetchall()
        yield dg.AssetMaterialization(names.asset(name), metadata={"dagster/row_count": rows})


def warehouse_published(
    names: Names, warehouse: DuckDBPyConnection, result: Refresh
) -> dg.AssetMaterialization:
    [totals] = records(warehouse, "totals")
    return dg.AssetMaterialization(names.warehouse, metadata=as_metadata(totals | {"changed": result.is_new}))


def as_metadata(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Dagster plots only floats, so the exact dollars are those in the warehouse. Unknown is left out."""
    return {
        name: float(value) if isinstance(value, Decimal) else value
        for name, value in figures.items()
        if value is not None
    }


def check_coverage(
    names: Names,
    warehouse: DuckDBPyConnection,
    provider: str,
    start: date,
    today: date,
    failed: Collection[date],
) -> dg.AssetCheckEvaluation:
    """A day that the provider does not have is a warning. A pull that stands failed is an error."""
    rows = query(warehouse, "uncovered_days", provider=provider, first=start, last=today - DAY)
    uncovered = {day for (day,) in rows.values}.union(failed)
    key = names.coverage(provider)
    return dg.AssetCheckEvaluation(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not uncovered,
        severity=dg.AssetCheckSeverity.ERROR if failed else dg.AssetCheckSeverity.WARN,
        description=f"No bill, or a failed pull, for {describe_days(uncovered)}." if uncovered else None,
        metadata={"uncovered_days": len(uncovered)},
    )


def check_adds_up(names: Names, warehouse: DuckDBPyConnection) -> dg.AssetCheckEvaluation:
    wrong = offenders(warehouse, names.adds_up.name)
    return dg.AssetCheckEvaluation(
        asset_key=names.adds_up.asset_key,
        check_name=names.adds_up.name,
        passed=not wrong,
        description=", ".join(f"{provider} {day}" for provider, day, *_ in wrong[:10]) or None,
        metadata={"days_that_differ": len(wrong)},
    )
