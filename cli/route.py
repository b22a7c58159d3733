"""`tieout route`."""

import csv
from contextlib import suppress
from dataclasses import asdict, fields
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

import typer

from tieout.cli.options import AsCsv, AsJson, ConfigPath, First, Last, Release, Where
from tieout.cli.output import choose_format, print_heading, print_json, print_rows, print_table, print_text
from tieout.pipelines.reports.formats import to_json
from tieout.pipelines.reports.queries import Rows, open_warehouse
from tieout.pipelines.reports.selection import Selection, check_label, label_values, select_tasks
from tieout.pipelines.savings.routing import Advice, Figures, advise, describe
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project
from tieout.schemas.wording import between, dollars, percent, plural

app = typer.Typer()

FIGURES = [field.name for field in fields(Figures)]


@app.command()
def route(
    first: First = None,
    last: Last = None,
    release: Release = None,
    where: Where = None,
    by: Annotated[
        str, typer.Option(metavar="NAME", help="The label whose values are tried in turn.")
    ] = "variant",
    ladder: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help='Replay this ladder. Put a name with a comma in "double quotes".'),
    ] = None,
    verify_usd: Annotated[
        str, typer.Option(metavar="USD", help="What it costs to check one attempt, beyond what is logged.")
    ] = "0",
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Which variant to try first and when to escalate, from the tasks that were tried under several."""
    form, fee = choose_format(as_json, as_csv), parse_fee(verify_usd)
    with open_warehouse(load_project(config)) as warehouse:
        selection = select_tasks(warehouse, first, last, release, where)
        check_label(warehouse, by)
        given = () if ladder is None else parse_ladder(ladder, label_values(warehouse, by))
        advice = advise(warehouse, selection, by, given, fee)
    if form == "json":
        print_json(as_document(advice) | {"verify_usd": fee})
    elif form == "csv":
        rows = [(kind, to_json(row.ladder), *list(vars(row).values())[1:]) for kind, row in listed(advice)]
        print_rows(Rows(["kind", *FIGURES], rows), form)
    else:
        print_advice(advice, selection, is_given=bool(given))


def parse_fee(text: str) -> Decimal:
    with suppress(InvalidOperation):
        if 0 <= (usd := Decimal(text)) <= 10**6:
            return round(usd, 12)
    raise ConfigError(f"--verify-usd {text!r} is not an amount of dollars, such as 0.02.")


def parse_ladder(text: str, known: list[str]) -> tuple[str, ...]:
    """A row of CSV, unless it is one variant's whole name."""
    with suppress(csv.Error):
        names = [text] if text in known else next(csv.reader([text], skipinitialspace=True, strict=True))
        if names and all(names):
            return tuple(names)
    raise ConfigError(f"--ladder {text!r} is not a list of names, such as small,large.")


def as_document(advice: Advice) -> dict[str, Any]:
    """The advised ladder's figures are at the top, where a scheduler looks for them."""
    document = asdict(advice)
    return (document.pop("advised") or dict.fromkeys(FIGURES) | {"ladder": []}) | document


def listed(advice: Advice) -> list[tuple[str, Figures]]:
    rows = [("ladder", advice.advised), ("baseline", advice.baseline)]
    return [(kind, row) for kind, row in rows if row] + [("frontier", row) for row in advice.frontier]


def print_advice(advice: Advice, selection: Selection, is_given: bool) -> None:
    print_heading(f"Routing by {advice.by} for {selection}")
    if advice.advised and advice.baseline and advice.saving:
        verdict = "Recommended" if advice.is_recommended else "Not recommended" if is_given else "No change"
        print_text(f"{verdict}: {describe(advice.advised.ladder)}. {advice.reason}")
        method = "cross-validated" if advice.is_recommended and not is_given else "replayed"
        print_text(f"This ladder, {method} on {plural(advice.tasks, 'task')}: {summary(advice.advised)}")
        print_text(f"The baseline, {describe(advice.baseline.ladder)}: {summary(advice.baseline)}")
        saving = advice.saving
        if advice.is_recommended or is_given:
            saved, lost = saving.usual_saving_usd, saving.usual_accepted_lost
            print_text(
                f"Under {describe(saving.usual)}, {plural(saving.tasks, 'task')} cost {dollars(saving.usual_usd)}. "
                f"The ladder would have cost {dollars(abs(saved))} {'less' if saved >= 0 else 'more'}, with "
                f"{abs(lost):,} {'fewer' if lost > 0 else 'more'} accepted."
            )
        columns = ("total_usd", "accepted", "accepted_rate", "cost_per_accepted")
        rows = [(*(vars(row)[name] for name in columns), describe(row.ladder)) for row in advice.frontier]
        print_table(Rows((*columns, "ladder"), rows), "The frontier: no cheaper ladder had as many accepted")
        print()
    else:
        print_text(advice.reason)
    for note in advice.notes:
        print_text(note)
    if advice.trial:
        print_text(f"To learn more: {advice.trial}")


def summary(row: Figures) -> str:
    if row.cost_per_accepted is None or row.cost_per_accepted_low is None:
        return f"none accepted, for {dollars(row.total_usd)}."
    return (
        f"{dollars(row.cost_per_accepted)} per accepted task "
        f"({between(row.cost_per_accepted_low, row.cost_per_accepted_high)}), with {percent(row.accepted_rate)} "
        f"accepted ({percent(row.accepted_rate_low)} to {percent(row.accepted_rate_high)})."
    )
