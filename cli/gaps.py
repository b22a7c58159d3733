"""`gaps`. A terminal shows each gap once, however many days it recurs on."""

from typing import Annotated

import typer

from tieout.cli.layouts import print_causes
from tieout.cli.options import MOST_ROWS, AsCsv, AsJson, ConfigPath, First, Last
from tieout.cli.output import choose_format, print_heading, print_rows, print_text
from tieout.pipelines.reports.queries import Record, open_warehouse, query, records
from tieout.pipelines.reports.remedies import remedy
from tieout.pipelines.reports.selection import Selection, suggest
from tieout.schemas.config import Config
from tieout.schemas.project import load_project
from tieout.schemas.wording import NO_KEY, describe_days, dollars, plural

app = typer.Typer()

SHOWN_GAPS = 15
MOST_RUNS = 3


@app.command()
def gaps(
    first: First = None,
    last: Last = None,
    provider: Annotated[str | None, typer.Option(help="Only this provider's gaps.")] = None,
    cause: Annotated[str | None, typer.Option(help="Only gaps with this cause.")] = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=0, max=MOST_ROWS, help=f"How many. By default {SHOWN_GAPS}, or all in JSON and CSV."
        ),
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Where the logs and the bill differ, why, and what to do. The most dollars come first."""
    form = choose_format(as_json, as_csv)
    filters = vars(Selection(first, last)) | {"provider": provider, "cause": cause}
    project = load_project(config)
    with open_warehouse(project) as warehouse:
        if provider or cause:
            [known] = records(warehouse, "gap_names")
            for what, name in (("provider", provider), ("cause", cause)):
                if name and name not in known[what]:
                    typer.echo(
                        f"No gap has the {what} {name!r}. {suggest(name, known[what], 'gap')}", err=True
                    )
        if form == "table":
            groups, causes = (records(warehouse, name, **filters) for name in ("gap_groups", "causes"))
            print_gaps(groups, causes, project.config, SHOWN_GAPS if top is None else top, cause == "owned")
        else:
            print_rows(query(warehouse, "gaps", top=top, **filters), form)


def print_gaps(
    groups: list[Record], causes: list[Record], config: Config, top: int, lists_owned: bool
) -> None:
    gaps = [gap for gap in groups if lists_owned or gap["cause"] != "owned"]
    if not gaps:
        print_text("No gaps were found.")
    print_causes([cause for cause in causes if lists_owned or cause["cause"] != "owned"])
    for gap in gaps[:top]:
        print_gap(gap, config)
    if hidden := len(gaps[top:]):
        print_text(
            f"\u2026 and {plural(hidden, 'smaller gap')}. See more with --top, --cause, --json or --csv."
        )
    for cause in causes:
        if cause["cause"] == "owned" and not lists_owned:
            print()
            print_text(
                f"{dollars(cause['unattributed_usd'])} has an owner, and needs nothing. See it with --cause owned."
            )


def print_gap(gap: Record, config: Config) -> None:
    if gap["unattributed_usd"]:
        size = f"{dollars(gap['unattributed_usd'])} unattributed"
    else:
        size = f"{dollars(gap['impact_usd'])} impact"
    days, when = gap["days"], describe_days(gap["days"])
    if when.count(",") >= MOST_RUNS:
        when = f"{len(days):,} days from {min(days)} to {max(days)}"
    payer = gap["workspace"] if gap["api_key"] in (None, "", NO_KEY) else f"key {gap['api_key']}"
    where = ", ".join(filter(None, [gap["provider"], payer, when, gap["model"]]))
    print_heading(f"{gap['cause']}: {size}{f' ({where})' * bool(where)}")
    is_example = len(days) > 1 and gap["cause"] != "missing_bill"
    print_text(f"On {gap['day']}: " * is_example + gap["evidence"], "  ")
    print_text(f"To do: {gap['action']}", "  ")
    for line in remedy(gap, config):
        print(f"    {line}")  # never wrapped, so that it can be pasted
