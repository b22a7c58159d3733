"""OpenRouter's activity download, which has a row for each request."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from tieout.connectors import amounts
from tieout.connectors.bill import Bill, Connector, NoBill, Reply
from tieout.connectors.bill_files.named_days import named_days
from tieout.connectors.bill_files.sheets import BillFiles
from tieout.connectors.bill_files.tables import SQL, Layout, database, load
from tieout.connectors.days import days_from, in_utc
from tieout.connectors.providers.openrouter_rows import byok_notes, fee_line, token_line, token_usage
from tieout.connectors.redaction import to_json
from tieout.connectors.rows import during
from tieout.schemas.project import Project
from tieout.schemas.table import Row

LAYOUT = Layout(
    required=("created_at", "cost_total"),
    never_empty=("created_at",),
    texts=("generation_id", "model_permaslug", "api_key_name"),
    typed={
        "time": ("created_at",),
        "number": ("cost_total", "cost_web_search", "byok_usage_inference"),
        "count": ("tokens_prompt", "tokens_completion", "tokens_cached"),
    },
)


def connect(name: str, project: Project, now: datetime) -> Connector:
    return Activity(name, project, now)


class Activity(BillFiles):
    def bills(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        with database() as connection:
            spans = self.read(connection)
            listed = {label: days_from(first, last) for label, first, last, _ in spans}
            self.last_row_days = {label: day for label, _, _, day in spans}
            covered = {day for own in listed.values() for day in own}
            named = named_days(
                ((path, listed.get(label, ())) for label, path in self.files.items()), self.now
            )
            for day in days:
                if day <= self.now.date() and day in covered:
                    yield self.bill(connection, day)
                elif day in named:
                    yield self.bill(connection, day, is_presumed=named[day])
                else:
                    yield NoBill(day, "No download covers this day. Add one that does.", is_failure=False)

    def pull_minutes(self, day: date) -> Sequence[Row]:
        with database() as connection:
            connection.register("distinct_requests", self.requests)
            return usage(connection, day, "minute")

    @cached_property
    def requests(self) -> Any:
        """Minutes are asked for a day at a time, and the files are read once for all of them."""
        with database() as connection:
            self.read(connection)
            return connection.table("distinct_requests").to_arrow_table()

    def read(self, connection: DuckDBPyConnection) -> list[tuple[str, date, date, date]]:
        """Load every file, and give the label of each, its first and last day, and that of its last row."""
        for label, path in self.files.items():
            load(connection, path, label, LAYOUT, "openrouter_load", file=label)
        return SQL.run(connection, "openrouter_once").fetchall()

    def bill(self, connection: DuckDBPyConnection, day: date, is_presumed: bool = False) -> Bill | NoBill:
        files = SQL.records(connection, "openrouter_files", day=day)
        try:
            lines = list(request_lines(connection, day))
        except ValueError as error:
            labels = ", ".join(each["file"] for each in files)
            return NoBill(
                day, f"{labels}: in cost_total on {day}, {error}. Download it again.", is_failure=True
            )
        return Bill(
            day,
            lines,
            usage(connection, day, "hour"),
            is_final=day < self.now.date(),
            is_presumed=is_presumed,
            replies=[Reply(each["file"], to_json(each)) for each in files],
            notes=byok_notes(sum((each["byok_usd"] for each in files), Decimal(0))),
        )


def request_lines(connection: DuckDBPyConnection, day: date) -> Iterator[Row]:
    requests = SQL.run(connection, "openrouter_requests", day=day).fetchall()
    for request_id, model, key, total, searches, tokens, is_byok in requests:
        rest = amounts.usd(total and total - searches)
        if is_byok:
            yield fee_line(model, key, "other", rest, request_id)
        else:
            yield token_line(model, key, rest, tokens, request_id)
        if searches:
            yield fee_line(model, key, "web_search", amounts.usd(searches), request_id)


def usage(connection: DuckDBPyConnection, day: date, width: str) -> list[Row]:
    length = timedelta(**{f"{width}s": 1})
    return [
        row
        for start, *counts in SQL.run(connection, "openrouter_usage", day=day, width=width).fetchall()
        for row in during(token_usage(*counts), in_utc(start), in_utc(start) + length)
    ]
