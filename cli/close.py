"""`close`."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

import typer

from tieout.cli.options import AsCsv, AsJson, ConfigPath, Where
from tieout.cli.output import (
    choose_format,
    print_heading,
    print_json,
    print_records,
    print_rows,
    print_table,
    print_text,
)
from tieout.pipelines.reports.cents import in_cents, to_cents
from tieout.pipelines.reports.queries import Record, Rows
from tieout.pipelines.reports.selection import parse_pairs
from tieout.pipelines.reports.words import describe_reasons, group_name
from tieout.schemas.config.labels import describe_pairs
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project
from tieout.schemas.wording import describe_days, dollars

app = typer.Typer()

AMOUNT = re.compile(r"-?\$?(\d{1,12}|[1-9]\d{0,2}(,\d{3}){1,3})(\.\d\d?)?", re.ASCII)
ENTRIES = {"lines": "charge", "prior_adjustments": "prior_adjustment", "adjustments": "later_adjustment"}


@app.command()
def close(
    month: Annotated[str, typer.Argument(metavar="YYYY-MM")],
    by: Annotated[str, typer.Option(metavar="NAME", help="The label to charge by, or outcome.")] = "role",
    where: Where = None,
    invoice: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROVIDER=AMOUNT", help="An invoice's dollars, to set against the ledger. Repeatable."
        ),
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show the statement, and leave the month open.")
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Close a month with a chargeback statement whose cents add up to the bill, or show a closed one again."""
    from tieout.pipelines.reports.statements import TASK_FIELDS, View, statement

    form = choose_format(as_json, as_csv)
    if not re.fullmatch(r"[1-9]\d{3}-(0[1-9]|1[0-2])", month, re.ASCII):
        raise ConfigError(f"{month!r} is not a month such as 2026-12.")
    view, invoices = View(by, parse_pairs(where)), parse_invoices(invoice or [])
    result = statement(load_project(config), month, view, invoices, datetime.now(UTC), preview)
    if form == "table":
        print_statement(result)
    elif form == "json":
        print_json(result)
    else:
        rows = (
            (entry, line["month"], line["kind"], line["name"], line["usd"])
            for key, entry in ENTRIES.items()
            for line in result[key]
        )
        print_rows(Rows(("entry", "month", "kind", by, "usd"), rows), form)
    for caveat in caveats(result):
        typer.echo(caveat, err=form != "table")
    if by not in TASK_FIELDS and (months := ", ".join(result["without_labels"])):
        typer.echo(f"Version 0.1.0 closed {months}, and recorded no {by}.", err=form != "table")


def parse_invoices(texts: list[str]) -> dict[str, Decimal]:
    """A provider's invoices and credit notes add up."""
    invoices: dict[str, Decimal] = {}
    for text in texts:
        name, _, amount = text.partition("=")
        if not AMOUNT.fullmatch(amount):
            raise ConfigError(
                f"--invoice {text!r} is not a provider and its dollars, such as anthropic=1234.56."
            )
        invoices[name] = invoices.get(name, Decimal("0.00")) + Decimal(re.sub("[$,]", "", amount))
    return invoices


def print_statement(result: Record) -> None:
    closed_at, field = result["closed_at"], result["by"]
    state = f"closed {closed_at:%Y-%m-%d %H:%M} UTC" if closed_at else "a preview: the month is still open"
    print_heading(f"Statement for {result['month']}, {state}")
    billed = zip(result["providers"], in_cents(list(result["providers"].values())), strict=True)
    print_text(f"Billed: {', '.join(f'{name} {dollars(usd)}' for name, usd in billed)}.")
    if result["invoices"]:
        print_records(
            result["invoices"], ("provider", "invoice_usd", "ledger_usd", "variance_usd"), "Invoices"
        )
    part = describe_pairs(tuple(result["where"].items()))
    print_lines(result["lines"], field, f"Charges with {part}" if part else "Charges")
    if result["prior_adjustments"]:
        print_lines(result["prior_adjustments"], field, "Adjustments to earlier months")
        print_heading(f"Total with adjustments: {dollars(result['total_usd'])}")
    if result["adjustments"]:
        print_lines(result["adjustments"], field, "Adjustments since closing (not part of this statement)")
        carried = ", ".join(result["carried_to"])
        print_text(
            f"Those known by then were booked in {carried}. The next month to be closed books any others."
            if carried
            else "The next month to be closed books them."
        )


def print_lines(lines: list[Record], field: str, title: str) -> None:
    def label(line: Record) -> str:
        name = group_name(line)
        return f"(unattributed: {name})" if line["kind"] == "unattributed" else name

    rows: list[tuple[object, ...]] = [(line["month"], label(line), line["usd"]) for line in lines]
    total = sum((line["usd"] for line in lines), Decimal(0))
    rows.append(("Total", "", total))
    columns = ["month", field, "usd"]
    if any(line.get("approximate_usd") for line in lines):
        columns += ["approximate_usd", "doubts"]
        marks = list(zip(approximate_cents(lines), (line["doubts"] for line in lines), strict=True))
        marks.append((sum((usd for usd, _ in marks), Decimal(0)), []))
        rows = [row + mark for row, mark in zip(rows, marks, strict=True)]
    print_table(Rows(columns, rows), title)


def approximate_cents(lines: list[Record]) -> list[Decimal]:
    """A line that is all approximate shows the same cents in both columns."""
    return [
        line["usd"] if line["approximate_usd"] == line["exact_usd"] else to_cents(line["approximate_usd"])
        for line in lines
    ]


def describe_invoice(invoice: Record) -> str:
    variance, ledger = invoice["variance_usd"], dollars(invoice["ledger_usd"])
    text = f"{invoice['provider']}'s invoice of {dollars(invoice['invoice_usd'])} "
    if variance:
        text += f"is {dollars(abs(variance))} {'over' if variance > 0 else 'under'} the ledger's {ledger}. "
        text += (
            "That variance is charged to nobody. Look for tax, credits and fees that the cost reports lack."
        )
    else:
        text += "ties to the ledger."
    return (
        text
        if invoice["is_kept"]
        else f"{text} The month was closed without this invoice, so it is not kept."
    )


def caveats(result: Record) -> list[str]:
    notes = list(map(describe_invoice, result["invoices"]))
    notes += [
        f"Provisional days, which {name} may still revise: {describe_days(days)}. A revision becomes an adjustment."
        for name, days in result["provisional_days"].items()
    ]
    if result["estimated_usd"]:
        notes.append(
            f"Calls estimated at {dollars(result['estimated_usd'])} are on no bill, and are not charged."
            + " That is for all labels, and some may be these." * bool(result["where"])
        )
    if doubted := [line for line in result["lines"] if line.get("approximate_usd")]:
        usd = sum(approximate_cents(doubted), Decimal(0))
        notes.append(
            f"{dollars(usd)} of the charges is on work whose cost is "
            f"not exact. {describe_reasons(doubted)} `tieout task` gives a task's range."
        )
    if months := ", ".join(result["not_compared"]):
        notes.append(
            f"The warehouse no longer has every bill of {months}, so adjustments to that are unknown."
        )
    return notes
