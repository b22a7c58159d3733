"""`compare`."""

from typing import Annotated

import typer

from tieout.cli.layouts import print_costs, with_marks
from tieout.cli.options import AsCsv, AsJson, By, ConfigPath, Top, Where
from tieout.cli.output import choose_format, print_heading, print_json, print_rows, print_table, print_text
from tieout.pipelines.reports.comparison import COMPARED, compare, minus
from tieout.pipelines.reports.queries import Record, Rows, open_warehouse
from tieout.pipelines.reports.ranges import RANGED, UNKNOWN, ends, span
from tieout.pipelines.reports.selection import (
    PERIOD_FORMS,
    check_label,
    one_side,
    parse_where,
)
from tieout.pipelines.reports.words import SHOWN_GROUPS, THIN_NOTE, describe_reasons, group_name
from tieout.schemas.project import load_project
from tieout.schemas.wording import between, dollars, figure

app = typer.Typer()


@app.command("compare")
def compare_command(
    a: Annotated[
        str,
        typer.Argument(metavar="A", help=f"A release, NAME=VALUE, or a period: {PERIOD_FORMS}."),
    ],
    b: Annotated[str, typer.Argument(metavar="B", help="What to set against it.")],
    by: By = None,
    where: Where = None,
    top: Top = 10,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Two releases, periods or values of a label side by side, and the tasks that moved most."""
    form = choose_format(as_json, as_csv)
    with open_warehouse(load_project(config)) as warehouse:
        if by:
            check_label(warehouse, by)
        pairs = parse_where(warehouse, where)
        before, after = (one_side(warehouse, text, by).narrowed(pairs) for text in (a, b))
        if by in before.labels:  # the sides are its values, so there is nothing to split
            by = None
        result = compare(warehouse, before, after, top, by)
    if form == "json":
        print_json(result)
    elif form == "csv":
        print_rows(as_rows(result, by), form)
    else:
        print_comparison(result)
        if by:
            print_sides(result[f"by_{by}"], by)


def as_rows(result: Record, by: str | None) -> Rows:
    """A row for each metric and moved task, for each end of their ranges, and for each group's metrics."""
    rows: list[tuple[object, ...]] = [
        (name, None, result["a"][name], result["b"][name], change)
        for name, change in result["change"].items()
    ]
    rows += [
        ("task_usd", task["task_id"], task["before_usd"], task["after_usd"], task["change_usd"])
        for task in result["movers"]
    ]
    for end in ("low", "high"):
        rows += [
            (f"{name}_{end}", None, *(ends(result[side], name)[end == "high"] for side in "ab"), change)
            for name, change in result[f"change_{end}"].items()
        ]
        rows += [
            (f"task_{end}_usd", task["task_id"], task[f"before_{end}_usd"], task[f"{end}_usd"], None)
            for task in result["movers"]
            if task["doubts"] or task["before_doubts"]
        ]
    if by:
        rows = [(*row, None) for row in rows]
        for group in result[f"by_{by}"]:
            for name in (*COMPARED, "low_usd", "high_usd"):
                sides = [group[side] and group[side][name] for side in "ab"]
                rows.append((name, None, *sides, minus(*sides[::-1]), group_name(group)))
    return Rows(("metric", "task_id", "a", "b", "change", *["name"] * bool(by)), rows)


def print_comparison(comparison: Record) -> None:
    a, b, change = with_marks(comparison["a"]), with_marks(comparison["b"]), comparison["change"]
    rows = [
        (
            name,
            figure(name, a[name]),
            figure(name, b[name]),
            UNKNOWN if UNKNOWN in (a[name], b[name]) else growth(comparison["a"][name], change[name]),
        )
        for name in COMPARED
    ]
    print_table(Rows(("", a["name"], b["name"], "change"), rows), f"Comparing {a['name']} with {b['name']}")
    if any(side["n"] and side["thin_percentiles"] for side in (a, b)):
        print_text(THIN_NOTE)
    if a["doubts"] or b["doubts"]:
        ranges = [
            (name, span(a, name) or "exact", span(b, name) or "exact", describe_change(comparison, name))
            for name in RANGED
            if change[name] is not None
        ]
        print_table(Rows(("", a["name"], b["name"], "change"), ranges), "What the true figures may be")
        print_text(describe_reasons([a, b]))
    if change["mean"] is None:
        print_text("One side has no tasks, so there is nothing more to compare.")
        return
    print_heading(
        f"The mean {'fell' if change['mean'] < 0 else 'rose'} by {dollars(abs(change['mean']))} a task"
    )
    print_text(f"From the mix of roles and variants: {dollars(comparison['mean_change_from_mix_usd'])}")
    print_text(f"From the cost of like tasks: {dollars(comparison['mean_change_like_for_like_usd'])}")
    if comparison["movers"]:
        columns = ["task_id", "role", "before_usd", "after_usd", "change_usd", "before_is"]
        movers = [
            task
            | {
                "before_range": task["before_doubts"]
                and between(task["before_low_usd"], task["before_high_usd"])
            }
            for task in comparison["movers"]
        ]
        if any(task["before_range"] for task in movers):
            columns.append("before_range")
        print_costs(movers, columns, "The tasks that moved most")


def print_sides(groups: list[Record], field: str) -> None:
    def cell(side: Record | None, name: str) -> str:
        doubt = side and name in RANGED and span(side, name)
        return figure(name, side and side[name]) + (f" ({doubt})" if doubt else "")

    columns = [(side, name) for name in ("n", "total_usd", "cost_per_accepted") for side in "ab"]
    rows = [
        (group_name(group), *(cell(group[side], name) for side, name in columns))
        for group in groups[:SHOWN_GROUPS]
    ]
    print_table(Rows((field, *(f"{side}_{name}" for side, name in columns)), rows), f"By {field}")
    if hidden := len(groups) - len(rows):
        print_text(f"\u2026 and {hidden:,} more. CSV and JSON list them all.")


def describe_change(comparison: Record, name: str) -> str:
    low, high = comparison["change_low"][name], comparison["change_high"][name]
    if low is None:
        return "unknown" if high is None else f"{dollars(high)} or less"
    return between(low, high)


def growth(before: float | None, change: float | None) -> str:
    return f"{change / abs(before):+,.1%}" if before and change is not None else "-"
