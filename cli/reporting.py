"""The commands that read the warehouse."""

from datetime import date
from typing import Annotated

import duckdb
import typer

from tieout.cli.options import ConfigPath
from tieout.cli.output import (
    AsCsv,
    AsJson,
    choose_format,
    print_heading,
    print_json,
    print_rows,
    print_table,
    print_text,
)
from tieout.cli.pipeline import day_option
from tieout.pipelines.reports.queries import open_warehouse, query, stream
from tieout.pipelines.reports.wording import dollars, printable
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project, load_project

app = typer.Typer()

First = Annotated[date | None, day_option("--from", "First UTC day.")]
Last = Annotated[date | None, day_option("--to", "Last UTC day, inclusive.")]


@app.command()
def report(as_json: AsJson = False, as_csv: AsCsv = False, config: ConfigPath = None) -> None:
    """What tasks cost."""
    form = choose_format(as_json, as_csv)
    project = load_project(config)
    if form == "table":
        return print_summary(project)
    with open_warehouse(project) as warehouse:
        if form == "csv":
            return print_rows(query(warehouse, "tail", top=None), form)
        [totals] = query(warehouse, "totals").records()
        return print_json(totals | {"tail": query(warehouse, "tail", top=10)})


def print_summary(project: Project) -> None:
    with open_warehouse(project) as warehouse:
        print_table(query(warehouse, "providers"), "Bills")
        print_table(query(warehouse, "totals"), "Tasks")
        print_table(query(warehouse, "tail", top=5), "The dearest tasks")
        print_table(query(warehouse, "causes"), "Gaps")


@app.command()
def gaps(as_json: AsJson = False, as_csv: AsCsv = False, config: ConfigPath = None) -> None:
    """Where the logs and the bill differ, why, and what to do; the most dollars first."""
    form = choose_format(as_json, as_csv)
    with open_warehouse(load_project(config)) as warehouse:
        found = query(warehouse, "gaps", top=None)
    if form != "table":
        return print_rows(found, form)
    for gap in found.records():
        print_heading(f"{dollars(gap['unattributed_usd'] or gap['impact_usd'])} {gap['cause']} {gap['day']}")
        print_text(gap["evidence"], "  ")
        print_text(gap["action"], "  ")
    return None


@app.command()
def sql(
    statement: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL.")],
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Query the warehouse, read-only."""
    form = choose_format(as_json, as_csv)
    with open_warehouse(load_project(config)) as warehouse:
        try:
            if not warehouse.extract_statements(statement):
                raise ConfigError('The query is empty. Try: tieout sql "show tables"')
            print_rows(stream(warehouse, statement), form)
        except duckdb.Error as error:
            raise ConfigError("\n".join(map(printable, str(error).splitlines()))) from None
