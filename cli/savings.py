"""`savings`."""

import typer

from tieout.cli.options import AsCsv, AsJson, ConfigPath, First, Last, Release, Where
from tieout.cli.output import choose_format, print_heading, print_json, print_rows, print_table, print_text
from tieout.pipelines.reports.queries import Record, Rows, open_warehouse
from tieout.pipelines.reports.selection import select_tasks
from tieout.schemas.project import load_project

app = typer.Typer()

COLUMNS = (
    *("lever", "role", "saving_usd", "low_usd", "high_usd", "monthly_usd", "accepted_lost", "is_recommended"),
    *("evidence", "action"),
)
SHOWN_OTHERS = 5  # levers that are not recommended


@app.command()
def savings(
    first: First = None,
    last: Last = None,
    release: Release = None,
    where: Where = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """How to spend less: the past replayed with better caching, caps, batch prices and routing."""
    from tieout.pipelines.savings.summary import find_savings

    form = choose_format(as_json, as_csv)
    with open_warehouse(load_project(config)) as warehouse:
        selection = select_tasks(warehouse, first, last, release, where)
        found = find_savings(warehouse, selection)
    if form == "json":
        print_json(found)
    elif form == "csv":
        print_rows(Rows(COLUMNS, ([lever[name] for name in COLUMNS] for lever in found["levers"])), form)
    else:
        print_savings(found, f"Savings for {selection}")


def print_savings(found: Record, heading: str) -> None:
    from tieout.pipelines.savings.summary import describe_savings, saving_span, title

    print_heading(heading)
    print_text(describe_savings(found))
    others = [lever for lever in found["levers"] if not lever["is_recommended"]]
    levers = [lever for lever in found["levers"] if lever["is_recommended"] or lever in others[:SHOWN_OTHERS]]
    if not levers:
        return
    rows = [
        (title(lever), lever["saving_usd"], saving_span(lever), *(lever[name] for name in COLUMNS[5:8]))
        for lever in levers
    ]
    columns = ("lever", "saving", "range", "a month", "accepted lost", "recommended")
    print_table(Rows(columns, rows), "Each lever by itself")
    for lever in sorted(levers, key=lambda lever: not lever["is_recommended"]):
        print_heading(title(lever) + ", not recommended" * (not lever["is_recommended"]))
        print_text(lever["evidence"], "  ")
        print_text(lever["action"], "  ")
    if hidden := len(others[SHOWN_OTHERS:]):
        print(f"\nAnd {hidden:,} more, not recommended: see --json or --csv.")
