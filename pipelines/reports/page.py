"""The report as one page that needs no network. Log text is only ever in the template, which escapes it."""

from dataclasses import replace
from datetime import date, timedelta
from importlib import resources

from duckdb import DuckDBPyConnection
from jinja2 import Environment, PackageLoader, StrictUndefined

from tieout.pipelines.reports import report
from tieout.pipelines.reports.report import SHOWN_GROUPS, Record, build_report, groups, records
from tieout.pipelines.reports.selection import Selection
from tieout.schemas import wording

WEEK = timedelta(days=7)
LONGEST_DAILY_TREND = timedelta(days=35)
CHARTED_ROLES = 5
SHOWN_FINDINGS = 2  # of each kind


def render_page(
    warehouse: DuckDBPyConnection, selection: Selection, top: int = 10, by: str | None = None
) -> str:
    figures = build_report(warehouse, selection, ["role"], top, SHOWN_FINDINGS)
    [extent] = records(warehouse, "extent", selection)
    is_long = extent["first_day"] and extent["last_day"] - extent["first_day"] > LONGEST_DAILY_TREND
    step = WEEK.days if is_long else 1
    roles = figures["by_role"][:SHOWN_GROUPS]
    weeks = last_two_weeks(selection, extent)
    add_movement(warehouse, roles, weeks)
    charted = roles[:CHARTED_ROLES]
    charts = chart_data(
        warehouse, selection, step, extent["last_task_day"], [role["name"] for role in charted]
    )
    charts["marks"] = {name: float(figures[name] or 0) for name in ("median", "p95")}

    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    templates.globals |= {"words": report, "wording": wording}
    templates.filters |= {"dollars": wording.dollars, "percent": wording.percent, "plural": wording.plural}
    templates.filters |= {"text": wording.printable, "count": "{:,}".format}
    return templates.get_template("report.html").render(
        report=figures,
        selection=selection,
        extent=extent,
        step="week" if is_long else "day",
        weeks=weeks,
        roles=roles,
        by=by,
        groups=report.rounded_groups(groups(warehouse, selection, by, SHOWN_GROUPS), figures) if by else [],
        charted=charted,
        mover=max(
            (role for role in roles if role["impact_usd"]),
            key=lambda role: abs(role["impact_usd"]),
            default=None,
        ),
        charts=charts,
        plotly=resources.files("plotly")
        .joinpath("package_data", "plotly.min.js")
        .read_text(encoding="utf-8"),
    )


def last_two_weeks(selection: Selection, extent: Record) -> list[Selection]:
    """Counted back from the last day with a task, so that both are whole."""
    if not (last := extent["last_task_day"]):
        return []
    return [replace(selection, first=end - WEEK + timedelta(days=1), last=end) for end in (last - WEEK, last)]


def add_movement(warehouse: DuckDBPyConnection, roles: list[Record], weeks: list[Selection]) -> None:
    """Give each role its figures in the two weeks, and the dollars that the change is worth."""
    by_week = [{group["name"]: group for group in groups(warehouse, week, "role")} for week in weeks]
    for role in roles:
        before, after = [week.get(role["name"]) for week in by_week] or (None, None)
        role |= {"before": before, "after": after, "change": None, "impact_usd": None}
        if before and after and before["cost_per_accepted"] and after["cost_per_accepted"] is not None:
            role["change"] = after["cost_per_accepted"] / before["cost_per_accepted"] - 1
            role["impact_usd"] = (after["cost_per_accepted"] - before["cost_per_accepted"]) * after[
                "accepted"
            ]


def chart_data(
    warehouse: DuckDBPyConnection, selection: Selection, step: int, end: date | None, roles: list[str]
) -> Record:
    """Only numbers and dates, since the chart library reads markup in text."""
    trend = records(warehouse, "trend", selection, step=step, end=end)
    return {
        "step": step,
        "bills": plottable(records(warehouse, "bill_days", selection)),
        "histogram": plottable(records(warehouse, "histogram", selection)),
        "trend": plottable(
            [row | {"role": roles.index(row["role"])} for row in trend if row["role"] in roles]
        ),
        "failures": plottable(records(warehouse, "failures", selection, step=step, end=end)),
    }


def plottable(rows: list[Record]) -> list[Record]:
    return [
        {
            name: str(value) if name == "day" else None if value is None else float(value)
            for name, value in row.items()
        }
        for row in rows
    ]
