"""The report's figures."""

from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.known import take_account
from tieout.pipelines.reports.queries import Record, records
from tieout.pipelines.reports.reasons import reasons_for
from tieout.pipelines.reports.selection import Selection

FIELDS = ("role", "variant", "release", "model", "week")


def overall(warehouse: DuckDBPyConnection, selection: Selection) -> Record:
    [metrics] = groups(warehouse, selection, "all")
    del metrics["name"]
    return metrics


def dearest_tasks(warehouse: DuckDBPyConnection, selection: Selection, top: int) -> list[Record]:
    """A reason is about the whole task, and says so where the selection has only a part."""
    tail = records(warehouse, "tail", selection, top=top)
    reasons = reasons_for(warehouse, [task["task_id"] for task in tail])
    lead = "The whole task: " * bool(selection.where or selection.release)
    return [task | {"reason": lead + reasons[task["task_id"]]} for task in tail]


def build_report(
    warehouse: DuckDBPyConnection,
    selection: Selection,
    fields: Iterable[str],
    top: int,
    top_findings: int,
    top_groups: int | None = None,
) -> Record:
    bill, *providers = records(warehouse, "providers", selection)
    del bill["provider"]
    report = {
        "from": selection.first,
        "to": selection.last,
        "release": selection.release,
        "where": dict(selection.where),
        **overall(warehouse, selection),
        **bill,
        "providers": providers,
        "tail": dearest_tasks(warehouse, selection, top),
        "findings": records(warehouse, "findings", selection, top=top_findings),
        **{f"by_{field}": groups(warehouse, selection, field, top_groups) for field in fields},
        "standing": records(warehouse, "standing", selection),
        "owned": records(warehouse, "owned", selection) if bill["owned_usd"] else [],
        "gaps": records(warehouse, "causes", selection, provider=None, cause=None),
    }
    return report | take_account(warehouse, selection, report)


def groups(
    warehouse: DuckDBPyConnection, selection: Selection, field: str, top: int | None = None
) -> list[Record]:
    """The metrics for each value of a label. Past the `top` dearest, only the group with no value."""
    return records(warehouse, "metrics", selection, field=field, top=None if field == "week" else top)
