"""`report`, `check` and `sql`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import duckdb
import typer

from tieout.cli import layouts
from tieout.cli.options import MOST_ROWS, AsCsv, AsJson, By, ConfigPath, First, Last, Release, Top, Where
from tieout.cli.output import choose_format, print_json, print_rows, replacing
from tieout.pipelines.reports.gates import Judge
from tieout.pipelines.reports.queries import Rows, open_warehouse, records, stream
from tieout.pipelines.reports.report import FIELDS, build_report, groups
from tieout.pipelines.reports.selection import (
    Selection,
    check_label,
    one_side,
    select_tasks,
)
from tieout.pipelines.reports.words import SHOWN_GROUPS
from tieout.schemas.config.budgets import Budget
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project
from tieout.schemas.wording import printable

app = typer.Typer()

SHOWN_FINDINGS = 3  # of each kind
GATE_COLUMNS = ("name", "status", "role", "period", "limit", "value", "offender_count")


@app.command()
def report(
    first: First = None,
    last: Last = None,
    release: Release = None,
    where: Where = None,
    by: By = None,
    top: Top = 10,
    html: Annotated[Path | None, typer.Option(help="Write a self-contained page to this file.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Cost per accepted task, its distribution, the dearest tasks and where money was wasted."""
    form = choose_format(as_json, as_csv)
    project = load_project(config)
    fields = [by] if by else ["role", "week"] if form == "table" else list(FIELDS)
    with open_warehouse(project) as warehouse:
        selection = select_tasks(warehouse, first, last, release, where)
        if by:
            check_label(warehouse, by, also=["week"])
        if html:
            write_page(warehouse, selection, project.config.budgets, top, html, by)
        if form == "csv":
            rows = [
                {"field": field, **group}
                | {name: " ".join(group[name]) for name in ("thin_percentiles", "doubts")}
                for field in ["all", *fields]
                for group in groups(warehouse, selection, field)
            ]
            print_rows(Rows.of(rows), form)
        elif form == "json":
            days = records(warehouse, "standing_days", selection)
            print_json(build_report(warehouse, selection, fields, top, top) | {"standing_by_day": days})
        elif html:
            print(f"Wrote {html}")
        else:
            figures = build_report(warehouse, selection, fields, top, SHOWN_FINDINGS, SHOWN_GROUPS)
            layouts.print_report(figures, f"Report for {selection}", fields)


def write_page(
    warehouse: duckdb.DuckDBPyConnection,
    selection: Selection,
    budgets: list[Budget],
    top: int,
    path: Path,
    by: str | None,
) -> None:
    from tieout.pipelines.page.render import render_page

    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{path} is not a page, and is left as it is. Name a file that ends in .html.")
    with replacing(path) as draft:
        draft.write_text(render_page(warehouse, selection, budgets, top, by), encoding="utf-8")


@app.command()
def check(
    first: First = None,
    last: Last = None,
    release: Release = None,
    where: Where = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Hold each value of this label to each budget.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="The release, period or NAME=VALUE from which a rise is measured.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail where a gate cannot be judged.")
    ] = False,
    top: Annotated[int, typer.Option(min=1, max=MOST_ROWS, help="How many offenders to name.")] = 20,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Judge the config's budgets, and name the offenders. The status is 1 if any gate trips."""
    form = choose_format(as_json, as_csv)
    project = load_project(config)
    budgets = project.config.budgets
    if baseline and not any(setting.endswith("_rise") for budget in budgets for setting in budget.limits):
        raise ConfigError("No budget uses --baseline. Set max_cost_per_accepted_rise or max_p95_rise in one.")
    with open_warehouse(project) as warehouse:
        if by:
            check_label(warehouse, by)
        gates = Judge(
            warehouse,
            datetime.now(UTC).date(),
            select_tasks(warehouse, first, last, release, where),
            one_side(warehouse, baseline) if baseline else None,
            top,
            by,
        ).gates(budgets)
    statuses = {gate.status for gate in gates}
    passed = statuses == {"passed"} if strict else "tripped" not in statuses
    if form == "json":
        print_json({"passed": passed, "gates": [vars(gate) for gate in gates]})
    elif form == "csv":
        rows = [
            [*(vars(gate)[name] for name in GATE_COLUMNS), gate.describe(), gate.low, gate.high]
            for gate in gates
        ]
        print_rows(Rows([*GATE_COLUMNS, "reason", "low", "high"], rows), form)
    else:
        layouts.print_gates(gates)
    if not gates:
        typer.echo(
            f"Nothing was checked: {project.config_path} has no [[budgets]]{' for these labels' * bool(budgets)}.",
            err=True,
        )
    raise typer.Exit(0 if passed else 1)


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
        except duckdb.PermissionException:
            raise ConfigError(
                "`tieout sql` reads only the warehouse. To use other files, open it in a DuckDB client."
            ) from None
        except duckdb.Error as error:
            raise ConfigError("\n".join(map(printable, str(error).splitlines()))) from None
