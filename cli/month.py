"""`forecast` with no `--tasks`: where the month will land."""

from datetime import UTC, datetime
from decimal import Decimal

from duckdb import DuckDBPyConnection

from tieout.cli.output import Format, print_heading, print_json, print_rows, print_table, print_text
from tieout.pipelines.reports.cents import in_cents
from tieout.pipelines.reports.month import caveats, forecast_month
from tieout.pipelines.reports.queries import Rows
from tieout.pipelines.reports.report import group_name
from tieout.pipelines.reports.selection import Selection, check_label
from tieout.schemas.config.labels import describe_pairs
from tieout.schemas.errors import ConfigError
from tieout.schemas.wording import between, dollars

FIGURES = ("billed_usd", "spent_usd", "projected_usd", "total_usd", "low_usd", "high_usd")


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
