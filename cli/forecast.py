"""`forecast`: where the month will land, or what a volume of tasks would cost."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated

import typer
from duckdb import DuckDBPyConnection

from tieout.cli.options import AsCsv, AsJson, ConfigPath, First, Last, Release, Where
from tieout.cli.output import (
    Format,
    choose_format,
    print_heading,
    print_json,
    print_rows,
    print_table,
    print_text,
)
from tieout.pipelines.reports import comparison
from tieout.pipelines.reports.cents import in_cents
from tieout.pipelines.reports.comparison import forecast_keys
from tieout.pipelines.reports.month import caveats, forecast_month
from tieout.pipelines.reports.queries import Record, Rows, open_warehouse
from tieout.pipelines.reports.selection import Selection, check_label, select_tasks
from tieout.pipelines.reports.words import (
    describe_reasons,
    group_name,
)
from tieout.schemas.config.labels import describe_pairs
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project
from tieout.schemas.wording import between, dollars, plural

app = typer.Typer()

FIGURES = ("billed_usd", "spent_usd", "projected_usd", "total_usd", "low_usd", "high_usd")


@app.command()
def forecast(
    tasks: Annotated[int | None, typer.Option(min=1, max=10**12, help="How many tasks.")] = None,
    mix: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE=WEIGHT", help="The share of a value of --by. Repeatable. By default, as so far."
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label to group by. With --tasks, variant.")
    ] = None,
    first: First = None,
    last: Last = None,
    release: Release = None,
    where: Where = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Where this month will land, or what a volume of --tasks would cost, going by those of a period or release."""
    form = choose_format(as_json, as_csv)
    if tasks is None:
        if mix:
            raise ConfigError("--mix shares out a volume of tasks. Give --tasks too.")
        with open_warehouse(load_project(config)) as warehouse:
            print_month(warehouse, select_tasks(warehouse, first, last, release, where), by, form)
        return
    by = by or "variant"
    weights = dict(map(parse_weight, mix or ()))
    if mix and (len(weights) < len(mix) or not any(weights.values())):
        raise ConfigError(f"Name each {by} once in --mix, and give one a weight above zero.")
    with open_warehouse(load_project(config)) as warehouse:
        check_label(warehouse, by)
        result = comparison.forecast(
            warehouse, select_tasks(warehouse, first, last, release, where), tasks, weights, by
        )
    if form == "json":
        print_json(result)
    elif form == "csv":
        print_rows(Rows.of(result[forecast_keys(by)[0]]), form)
    else:
        print_forecast(result, by)


def parse_weight(text: str) -> tuple[str, Decimal]:
    variant, _, number = text.rpartition("=")
    with suppress(InvalidOperation):
        if variant and 0 <= (weight := Decimal(number)) <= 10**12:
            return variant, round(weight, 12)
    raise ConfigError(f"--mix {text!r} is not a variant and its weight, such as refund=0.3.")


def print_month(warehouse: DuckDBPyConnection, chosen: Selection, by: str | None, form: Format) -> None:
    if chosen.first and chosen.last and chosen.first.replace(day=1) != chosen.last.replace(day=1):
        raise ConfigError("With no --tasks, the forecast is of one month. Give --from or --to a day in it.")
    if by:
        check_label(warehouse, by)
    month = forecast_month(warehouse, chosen, datetime.now(UTC).date(), by)
    groups = month[f"by_{by}"] if by else [month | {"name": month["month"]}]
    rows = Rows((by or "month", *FIGURES), [[group[name] for name in ("name", *FIGURES)] for group in groups])
    if form == "json":
        return print_json(month)
    if form == "csv":
        return print_rows(rows, form)
    parts: list[Decimal] = in_cents(
        [month["billed_usd"], month["spent_usd"] - month["billed_usd"], month["projected_usd"]]
    )
    title = ", ".join(filter(None, [month["month"], describe_pairs(tuple(month["where"].items()))]))
    print_heading(f"{title} is on course for {dollars(sum(parts, Decimal(0)))}")
    print_text("{} is billed, {} is logged and on no bill, and {} is projected.".format(*map(dollars, parts)))
    print_text(
        f"A rough 90% range is {between(month['low_usd'], month['high_usd'])}, if use stays as it was."
    )
    for caveat in caveats(month):
        print_text(caveat)
    if by:
        shown = [
            [group_name(group), *(group[name] for name in FIGURES)]
            for group in groups
            if group["total_usd"] or group["high_usd"] != 0
        ]
        print_table(Rows(rows.columns, shown), f"By {by}, each projected by itself")
    return None


def print_forecast(forecast: Record, by: str) -> None:
    print_heading(f"{plural(forecast['tasks'], 'task')} would cost about {dollars(forecast['total_usd'])}")
    if forecast["low_usd"] is not None:
        print_text(
            f"A rough 90% range is {between(forecast['low_usd'], forecast['high_usd'])}, "
            "if prices and agents stay as they were."
        )
    if forecast["doubts"]:
        print_text(f"Some of the past costs are not exact. {describe_reasons([forecast])}")
    if forecast["accepted"]:
        print_text(
            f"About {forecast['accepted']:,.0f} would be accepted, at {dollars(forecast['cost_per_accepted'])} each."
        )
    print_text(f"Based on {forecast['basis']}. Unattributed spend and standing workloads come on top.")
    shares = Rows.of(forecast[forecast_keys(by)[0]])
    print_table(Rows((by, *shares.columns[1:]), shares.values))
