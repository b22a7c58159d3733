"""Managed Agents sessions as tags on Anthropic's cost report, where the config asks for that.

It must ask, because nothing on a bill shows that a session is work which the logs already give to another task.

A report has five dimensions at most, and the bill uses them all. So a workspace that ran sessions is asked for again
by itself, which frees one.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal

from tieout.connectors.days import end_of, start_of
from tieout.connectors.faults import BadReply
from tieout.connectors.providers.reports import Bucket, Report
from tieout.schemas.table import Row
from tieout.schemas.wording import dollars

ROUNDING_USD = Decimal("1e-8")  # in each row
COULD_BE_TASKS = (
    'The bill has Managed Agents sessions. To make each a task, named by its id, set task_tag = "session_id". '
    "If your logs or tags give that work other task ids, set task_tag = false."
)
NOT_OFFERED = (
    "Anthropic would not group costs by session, so Managed Agents sessions are not tasks on this day."
)


def workspaces_with_sessions(lines: Sequence[Row]) -> set[str]:
    """Sessions are billed for their running time, so a bill with no such line needs no further request."""
    timed = (line for line in lines if (line["line_item"] or "").endswith("session_usage"))
    return {line["scope_id"] for line in timed if line["scope_id"]}


def billed(lines: Sequence[Row]) -> Decimal:
    return sum((line["billed_usd"] for line in lines), Decimal(0))


def require_same_total(cost: Report, sessions: Report, workspace: str, day: date) -> None:
    whole, parts = [line for line in cost.lines(day) if line["scope_id"] == workspace], sessions.lines(day)
    gap = abs(billed(whole) - billed(parts))
    if gap > ROUNDING_USD * (len(whole) + len(parts)):
        raise BadReply(f"{cost.path} gave costs by session that are {dollars(gap)} off their total for {day}")


def with_sessions(cost: Report, sessions: Report, workspace: str, days: Sequence[date]) -> Report:
    """The cost report, with one workspace's lines replaced by the finer ones."""

    def bucket(day: date) -> Bucket:
        others = [line for line in cost.lines(day) if line["scope_id"] != workspace]
        finer = [{**line, "scope_id": workspace} for line in sessions.lines(day)]
        return Bucket(start_of(day), end_of(day), others + finer)

    return replace(cost, pages=[*cost.pages, *sessions.pages], buckets={day: [bucket(day)] for day in days})
