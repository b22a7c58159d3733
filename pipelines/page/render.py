"""The report as one page, with no script and no network. Log text is only ever in the template, which escapes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Self

from duckdb import DuckDBPyConnection
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.page import charts
from tieout.pipelines.reports import known, month, ranges, words
from tieout.pipelines.reports.gates import Judge
from tieout.pipelines.reports.queries import Record, grouped, records
from tieout.pipelines.reports.readings import weekly_change
from tieout.pipelines.reports.report import build_report
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.reports.words import SHOWN_GROUPS, rounded_groups
from tieout.pipelines.savings import routing, summary
from tieout.schemas import wording
from tieout.schemas.config.budgets import Budget
from tieout.schemas.config.labels import describe_pairs
from tieout.schemas.doubts import DOUBTS

SQL = SqlFolder(__file__)
WEEK = timedelta(days=7)
LONGEST_DAILY_TREND = timedelta(days=35)
LONGEST_BILL_CHART = timedelta(weeks=26)
CHARTED_ROLES = 5
SHOWN_FINDINGS = 1  # of each kind
SHOWN_VALUES = 6  # of each label
MOST_BARS = 80  # for a task's steps
MOST_CHARTED_TASKS = 50
DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")
# Sentences quote users' names too, so only tieout's own commands and settings are taken for code.
CODE = re.compile(
    r"`(tieout [a-z]+(?: --[a-z]+)*|fields(?:\.\w+)?|subscription(?: = true| = false)?"
    r"|agent-sdk|api_key_ids|aws_profile|discount|files|pattern|provider|start|timezone|usage)`"
)


@dataclass(frozen=True)
class Replay:
    """How much of the end of a period to replay for savings and routing, which read every call."""

    days: int | None
    calls: int


ON_REQUEST = Replay(days=None, calls=500_000)


@dataclass(frozen=True)
class Extent:
    """When the warehouse was built, and the days on which a selection has a bill or a task."""

    published_at: datetime
    tasks_by_day: dict[date, int]

    @classmethod
    def of(cls, warehouse: DuckDBPyConnection, selection: Selection) -> Self:
        return cls(**SQL.records(warehouse, "extent", **vars(selection))[0])

    @property
    def last_day(self) -> date | None:
        return max(self.tasks_by_day, default=None)

    @property
    def last_task_day(self) -> date | None:
        return max((day for day, tasks in self.tasks_by_day.items() if tasks), default=None)


@cache
def templates() -> Environment:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.globals |= {"words": words, "wording": wording, "known": known, "ranges": ranges}
    environment.globals |= {"landing": month, "saving": summary, "routing": routing, "charts": charts}
    environment.globals["describe_pairs"] = describe_pairs
    environment.filters |= {"dollars": wording.dollars, "percent": wording.percent, "plural": wording.plural}
    environment.filters |= {"text": wording.printable, "count": "{:,}".format, "prose": prose}
    environment.filters["in_words"] = lambda codes: "; ".join(DOUBTS[code] for code in codes)
    return environment


def render_page(
    warehouse: DuckDBPyConnection,
    selection: Selection,
    budgets: Sequence[Budget],
    top: int = 10,
    by: str | None = None,
    replay: Replay | None = None,
    extent: Extent | None = None,  # the selection's, if it is at hand
) -> str:
    extent = extent or Extent.of(warehouse, selection)
    figures = build_report(warehouse, selection, (), top, SHOWN_FINDINGS)
    steps = grouped(SQL.records(warehouse, "steps", **vars(selection), most=MOST_BARS), "task_id")
    SQL.records(warehouse, "tasks", **vars(selection))
    histogram = SQL.records(warehouse, "histogram", **vars(selection))
    [(calls,)] = warehouse.table("page_tasks").sum("model_calls").fetchall()
    if not replay and (calls or 0) > ON_REQUEST.calls:
        replay = ON_REQUEST

    page = templates().get_template("report.html")
    return page.render(
        report=figures,
        selection=selection,
        extent=extent,
        bill_charts=bill_charts(warehouse, figures["bill_states"]),
        months=months(warehouse, selection, budgets, extent),
        histogram=histogram,
        by=by,
        groups=rounded_groups(cuts(warehouse, selection, by)["period"], figures) if by else [],
        labels=labels(warehouse, selection, figures),
        steps={task["task_id"]: steps[task["task_id"]] for task in figures["tail"][:MOST_CHARTED_TASKS]},
        gaps=grouped(records(warehouse, "gap_groups", selection, provider=None, cause=None), "cause"),
        replay=replay,
        **replayed(warehouse, selection, extent.last_task_day, replay),
        **roles(warehouse, selection, extent, figures),
    )


def prose(text: str) -> Markup:
    """A sentence, with its commands and settings set as code, and its dates kept whole."""
    escaped = str(escape(wording.printable(text)))
    return Markup(DATE.sub(r"<time>\g<0></time>", CODE.sub(r"<code>\1</code>", escaped)))


def bill_charts(warehouse: DuckDBPyConnection, runs: list[Record]) -> dict[str, charts.Chart]:
    if not runs:
        return {}
    first, last = min(run["first_day"] for run in runs), max(run["last_day"] for run in runs)
    first = last - min(last - first, LONGEST_BILL_CHART - timedelta(days=1))
    days = grouped(SQL.records(warehouse, "bill_days", first=first, last=last), "provider")
    return {
        name: charts.bills(days[name], own, first, last) for name, own in grouped(runs, "provider").items()
    }


def months(
    warehouse: DuckDBPyConnection, selection: Selection, budgets: Sequence[Budget], extent: Extent
) -> list[Record]:
    """The month of the last day with data: all of the selection first, and then each narrower budget's part.

    A wider budget is left out, since a part of the spend cannot be held to it.
    """
    if not extent.last_day:
        return []
    chosen, today = replace(selection, first=None, last=extent.last_day), extent.published_at.date()
    limited = {
        chosen.narrowed(budget.pairs): budget
        for budget in sorted(budgets, key=lambda budget: len(budget.pairs))
        if budget.max_month_usd is not None and chosen.labels.items() <= set(budget.pairs)
    }
    judge = Judge(warehouse, today, chosen)
    return [
        month.forecast_month(warehouse, part, today)
        | {"gate": budget and judge.gate(budget, "max_month_usd")}
        for part, budget in ({chosen: None} | limited).items()
    ]


def labels(warehouse: DuckDBPyConnection, selection: Selection, figures: Record) -> dict[str, list[Record]]:
    """Spend by each label that tells any of it apart."""
    found = grouped(SQL.records(warehouse, "labels", **vars(selection), top=SHOWN_VALUES), "label")
    return {label: rounded_groups(values, figures) for label, values in found.items() if values[1:]}


def replayed(
    warehouse: DuckDBPyConnection, selection: Selection, end: date | None, limit: Replay | None
) -> Record:
    """Savings and routing, on the same tasks. There are none where even the last day is over the limit."""
    if limit and end:
        since = end - timedelta(days=limit.days - 1) if limit.days else date.min
        recent = replace(selection, first=max(selection.first or date.min, since))
        [fits] = SQL.records(warehouse, "replayable", **vars(recent), end=end, most_calls=limit.calls)
        end = fits["first_day"] and end
        selection = replace(selection, first=fits["first_day"], last=end)
    if limit and not end:
        return {"savings": None, "advice": None, "replayed": None}
    advice = routing.advise(warehouse, selection)
    return {
        "savings": summary.find_savings(warehouse, selection, advice),
        "advice": advice,
        "replayed": selection,
    }


def cuts(
    warehouse: DuckDBPyConnection, selection: Selection, field: str, end: date | None = None, step: int = 1
) -> dict[str, list[Record]]:
    rows = SQL.records(
        warehouse, "groups", **vars(selection), field=field, end=end, step=step, top=SHOWN_GROUPS
    )
    return grouped(rows, "cut")


def roles(warehouse: DuckDBPyConnection, selection: Selection, extent: Extent, figures: Record) -> Record:
    """Each role in the period, and in its last two weeks, which are counted back from the last day with a task."""
    end = extent.last_task_day
    step = WEEK.days if end and end - min(extent.tasks_by_day) > LONGEST_DAILY_TREND else 1
    found = cuts(warehouse, selection, "role", end, step)
    weeks = {(row["name"], end - row["day"]): row for row in found["week"]}
    table: list[Record] = []
    for role in rounded_groups(found["period"], figures):
        before, after = weeks.get((role["name"], WEEK)), weeks.get((role["name"], timedelta(0)))
        table.append(role | {"before": before, "after": after, "change": weekly_change(before, after)})

    def impact(role: Record) -> Decimal:
        return Decimal(abs(role["change"].impact_usd) if role["change"] and role["change"].is_sure else 0)

    shown: Record = {"roles": table, "mover": max(filter(impact, table), key=impact, default=None)}
    shown |= {"step": "day" if step == 1 else "week", "trends": [], "failures": None}
    if end and found["step"]:
        days = charts.Axis.of_days(found["step"][0]["day"], end, 3, step / 2)
        steps = grouped(found["step"], "name")
        trends = [(role, charts.trend(steps[role["name"]], days)) for role in table[:CHARTED_ROLES]]
        shown["trends"] = [(role, chart) for role, chart in trends if chart]
        if figures["failed"]:
            failed = SQL.records(warehouse, "failures", **vars(selection), step=step, end=end)
            shown["failures"] = charts.failures(failed, days, step)
    return shown
