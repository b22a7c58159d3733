"""One task, from its attempts and calls to the bill lines behind each dollar."""

from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from tieout.connectors.sql import execute, sql_file
from tieout.pipelines.reports.queries import Rows, column_names
from tieout.schemas.errors import ConfigError


@dataclass(frozen=True)
class Trace:
    summary: dict[str, Any]  # the task's row of `task_costs`
    costs: Rows
    attempts: Rows
    calls: Rows


def trace_task(warehouse: DuckDBPyConnection, task_id: str, most_calls: int | None) -> Trace:
    task_id = task_id.encode(errors="replace").decode()  # a command line need not be UTF-8

    def rows(name: str) -> Rows:
        script = sql_file("tieout.pipelines", f"trace/{name}")
        result = execute(warehouse, script, task_id=task_id, most_calls=most_calls)
        return Rows(column_names(result), result.fetchall())

    summary = next(rows("summary").records(), None)
    if summary is None:
        similar = ", ".join(repr(name) for (name,) in rows("similar").values)
        hint = f"Did you mean {similar}?" if similar else "`tieout report` lists the dearest tasks."
        raise ConfigError(
            f"There is no task {task_id!r}. {hint} A task appears once `tieout run` has read some of its work."
        )
    return Trace(summary, rows("costs"), rows("attempts"), rows("calls"))
