"""One task, from its attempts and calls to the bill lines behind each dollar."""

from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.queries import Rows, query
from tieout.pipelines.reports.reasons import reasons_for
from tieout.schemas.errors import ConfigError


@dataclass(frozen=True)
class TaskDetail:
    summary: dict[str, Any]  # the task's row of `task_costs`, and its `reason`
    costs: Rows
    attempts: Rows
    calls: Rows
    doubts: Rows


def task_detail(warehouse: DuckDBPyConnection, task_id: str, most_calls: int | None) -> TaskDetail:
    task_id = task_id.encode(errors="replace").decode()  # a command line need not be UTF-8

    def rows(name: str) -> Rows:
        return query(warehouse, f"task/{name}", task_id=task_id, most_calls=most_calls)

    summary = next(rows("summary").records(), None)
    if summary is None:
        similar = ", ".join(repr(name) for (name,) in rows("similar").values)
        hint = f"Did you mean {similar}?" if similar else "`tieout report` lists the dearest tasks."
        raise ConfigError(
            f"There is no task {task_id!r}. {hint} A task appears once `tieout run` has read some of its work."
        )
    summary["reason"] = reasons_for(warehouse, [task_id])[task_id]
    return TaskDetail(summary, rows("costs"), rows("attempts"), rows("calls"), rows("doubts"))
