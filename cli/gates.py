"""`check`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from tieout.cli.options import MOST_ROWS, AsCsv, AsJson, ConfigPath, First, Last, Release
from tieout.cli.output import choose_format, print_json, print_records, print_rows, print_text
from tieout.pipelines.reports.gates import Gate, Judge
from tieout.pipelines.reports.queries import Rows, open_warehouse
from tieout.pipelines.reports.selection import release_or_period, select_tasks
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project

app = typer.Typer()

COLUMNS = ("name", "status", "role", "period", "limit", "value", "offender_count")


@app.command()
def check(
    first: First = None,
    last: Last = None,
    release: Release = None,
    baseline: Annotated[
        str | None, typer.Option(help="The release or period from which a rise is measured.")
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
        gates = Judge(
            warehouse,
            datetime.now(UTC).date(),
            select_tasks(warehouse, first, last, release),
            release_or_period(warehouse, baseline) if baseline else None,
            top,
        ).gates(budgets)
    statuses = {gate.status for gate in gates}
    passed = statuses == {"passed"} if strict else "tripped" not in statuses
    if form == "json":
        print_json({"passed": passed, "gates": [vars(gate) for gate in gates]})
    elif form == "csv":
        rows = [[*(vars(gate)[name] for name in COLUMNS), gate.describe()] for gate in gates]
        print_rows(Rows([*COLUMNS, "reason"], rows), form)
    else:
        print_gates(gates)
    if not gates:
        typer.echo(f"Nothing was checked: {project.config_path} has no [[budgets]].", err=True)
    raise typer.Exit(0 if passed else 1)


def print_gates(gates: list[Gate]) -> None:
    for gate in gates:
        print_text(
            f"{gate.status.upper() if gate.status == 'tripped' else gate.status}: {gate.name} ({gate.period})"
        )
        print_text(gate.reason, "  ")
        if gate.offenders:
            print_records(
                gate.offenders,
                [name for name in gate.offenders[0] if any(task[name] for task in gate.offenders)],
            )
        if hidden := gate.offender_count - len(gate.offenders):
            print_text(f"\u2026 and {hidden:,} more. See them with --top.")
