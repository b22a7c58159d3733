"""What a run tells Dagster: the figures that it published, and its checks."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import dagster as dg
from duckdb import DuckDBPyConnection

from tieout.connectors.days import DAY
from tieout.pipelines.orchestration.specs import ADDS_UP, LOGS, WAREHOUSE, coverage_key, ledger_key
from tieout.pipelines.refresh import Refresh
from tieout.pipelines.reports.queries import query
from tieout.pipelines.warehouse.audits import offenders
from tieout.pipelines.warehouse.stages import lineage
from tieout.schemas.wording import describe_days


def logs_read(result: Refresh) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(
        LOGS, metadata={"files": result.log_files, "new_lines": result.new_log_lines}
    )


def days_pulled(
    warehouse: DuckDBPyConnection, provider: str, days: Collection[date]
) -> Iterator[dg.AssetMaterialization]:
    for figures in query(warehouse, "provider_days", provider=provider, days=list(days)).records():
        day = figures.pop("day")
        figures["dagster/partition_row_count"] = figures.pop("ledger_rows")
        yield dg.AssetMaterialization(
            ledger_key(provider), partition=day.isoformat(), metadata=as_metadata(figures)
        )


def tables_published(warehouse: DuckDBPyConnection) -> Iterator[dg.AssetMaterialization]:
    """In the order of the stages, or the UI would take a table for older than its parents."""
    for name in lineage():
        [(rows,)] = warehouse.table(name).count("*").fetchall()
        yield dg.AssetMaterialization(name, metadata={"dagster/row_count": rows})


def warehouse_published(warehouse: DuckDBPyConnection, result: Refresh) -> dg.AssetMaterialization:
    [totals] = query(warehouse, "totals").records()
    return dg.AssetMaterialization(WAREHOUSE, metadata=as_metadata(totals | {"changed": result.is_new}))


def as_metadata(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Dagster plots only floats, so the exact dollars are those in the warehouse. Unknown is left out."""
    return {
        name: float(value) if isinstance(value, Decimal) else value
        for name, value in figures.items()
        if value is not None
    }


def check_coverage(
    warehouse: DuckDBPyConnection, provider: str, start: date, today: date, failed: Collection[date]
) -> dg.AssetCheckEvaluation:
    """A day that the provider does not have is a warning. A pull that has just failed is an error."""
    rows = query(warehouse, "uncovered_days", provider=provider, first=start, last=today - DAY)
    uncovered = {day for (day,) in rows.values}.union(failed)
    key = coverage_key(provider)
    return dg.AssetCheckEvaluation(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not uncovered,
        severity=dg.AssetCheckSeverity.ERROR if failed else dg.AssetCheckSeverity.WARN,
        description=f"No bill, or a failed pull, for {describe_days(uncovered)}." if uncovered else None,
        metadata={"uncovered_days": len(uncovered)},
    )


def check_adds_up(warehouse: DuckDBPyConnection) -> dg.AssetCheckEvaluation:
    wrong = offenders(warehouse, ADDS_UP.name)
    return dg.AssetCheckEvaluation(
        asset_key=ADDS_UP.asset_key,
        check_name=ADDS_UP.name,
        passed=not wrong,
        description=", ".join(f"{provider} {day}" for provider, day, *_ in wrong[:10]) or None,
        metadata={"days_that_differ": len(wrong)},
    )
