"""Month-end statements. A closed one never changes: what changes later is an adjustment on the next.

`MONTH.parquet` holds a statement's entries task by task, so that it can be grouped by any field afterwards.
`MONTH.json` is written last, and is what makes the month closed.
"""

import glob
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import xxhash
from duckdb import DuckDBPyConnection
from pydantic import BaseModel, ValidationError

from tieout.connectors.days import days_from
from tieout.pipelines.reports.queries import open_warehouse, query
from tieout.pipelines.reports.report import Record
from tieout.pipelines.reports.selection import period
from tieout.pipelines.store.layout import locked, move_durably, write_atomically
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days


class Closing(BaseModel):
    month: str
    closed_at: datetime | None  # None for a preview
    cents: dict[str, int]  # what it books for its own month, and for each earlier one that changed
    billed_usd: dict[str, Decimal]  # by provider
    provisional_days: dict[str, list[date]]
    estimated_usd: Decimal  # calls on no bill, which it leaves out
    checksum: str = ""


def statement(project: Project, month: str, field: str, now: datetime, is_preview: bool) -> Record:
    """Close the month, unless it is closed already or this is a preview, and give its statement."""
    folder = project.data_dir / "statements"
    try:
        with open_warehouse(project, folder) as warehouse:
            folder.mkdir(mode=0o770, exist_ok=True)
            with locked(folder, "close"):
                books = Books(project, folder, warehouse)
                if month in books.closed:
                    return books.reread(month, field)
                closing = books.draw_up(month, now.date())
                if not is_preview:
                    closing = books.save(closing, now)
                return books.describe(closing, "unbooked", field)
    except OSError as error:
        raise TieoutError(
            f"{folder} could not be used: {error.strerror}. No statement was changed."
        ) from None


class Books:
    def __init__(self, project: Project, folder: Path, warehouse: DuckDBPyConnection) -> None:
        self.project = project
        self.folder = folder
        self.warehouse = warehouse
        self.closed = {path.stem: load_closing(path) for path in sorted(folder.glob("????-??.json"))}

    def draw_up(self, month: str, today: date) -> Closing:
        providers = list(self.project.config.providers)
        if not providers:
            raise TieoutError("A statement is of billed money, and the config has no [providers].")
        if period(month)[1] >= today:
            raise TieoutError(f"{month} is not over yet (UTC). For the days so far, run `tieout report`.")
        if missing := self.missing_days(month, providers):
            raise TieoutError(
                f"{month} cannot be closed, because days are missing. {missing} Pull them with `tieout run`"
                + (", after moving `start` back." if self.project.config.start > period(month)[0] else ".")
            )
        earlier = [other for other in self.closed if other < month and not self.lost_days(other)]
        bills = self.coverage(month)
        return Closing(
            month=month,
            closed_at=None,
            cents={month: 0} | self.find_unbooked([*earlier, month], list(self.closed)),
            billed_usd={name: bills[name]["billed_usd"] for name in providers},
            provisional_days={name: days for name in providers if (days := bills[name]["provisional"])},
            estimated_usd=sum((bill["estimated_usd"] for bill in bills.values()), Decimal(0)),
        )

    def save(self, closing: Closing, now: datetime) -> Closing:
        entries, draft = self.folder / f"{closing.month}.parquet", self.folder / "draft.parquet"
        self.warehouse.table("unbooked").write_parquet(str(draft))
        move_durably(draft, entries)
        closing = closing.model_copy(update={"closed_at": now.replace(microsecond=0)})
        closing.checksum = checksum(closing, entries)
        write_atomically(entries.with_suffix(".json"), closing.model_dump_json(indent=2).encode())
        return closing

    def reread(self, month: str, field: str) -> Record:
        """The statement as it was closed, and beside it what has changed since."""
        lost = self.lost_days(month)
        changes = self.find_unbooked([] if lost else [month], [month])
        return self.describe(self.closed[month], "booked", field) | {
            "adjustments": self.lines("unbooked", changes, field),
            "carried_to": [
                other for other, later in self.closed.items() if other != month and month in later.cents
            ],
        }

    def describe(self, closing: Closing, entries: str, field: str) -> Record:
        month = closing.month
        earlier = {other: cents for other, cents in closing.cents.items() if other != month}
        return {
            "month": month,
            "by": field,
            "closed_at": closing.closed_at,
            "billed_usd": Decimal(closing.cents[month]).scaleb(-2),
            "total_usd": Decimal(sum(closing.cents.values())).scaleb(-2),
            "providers": closing.billed_usd,
            "provisional_days": closing.provisional_days,
            "estimated_usd": closing.estimated_usd,
            "lines": self.lines(entries, {month: closing.cents[month]}, field),
            "prior_adjustments": self.lines(entries, earlier, field),
            "adjustments": [],
            "carried_to": [],
            "not_compared": [other for other in self.closed if other <= month and self.lost_days(other)],
        }

    def find_unbooked(self, months: list[str], statements: list[str]) -> dict[str, int]:
        """Make the tables `booked`, from these statements, and `unbooked`. Returns the latter's cents by month."""
        files = [glob.escape(str(self.folder / f"{month}.parquet")) for month in statements]
        booked = (
            self.warehouse.read_parquet(files, hive_partitioning=False, union_by_name=True)
            if files
            else self.warehouse.sql("select '' as month, 0 as usd limit 0")
        )
        self.warehouse.register("booked", booked)
        return {
            row["month"]: row["cents"]
            for row in query(self.warehouse, "statement/unbooked", months=months).records()
        }

    def lines(self, entries: str, cents: Mapping[str, int], field: str) -> list[Record]:
        return [
            {"month": month, **as_recorded(line)}
            for month, total in cents.items()
            for line in query(
                self.warehouse, "statement/lines", entries=entries, month=month, cents=total, field=field
            ).records()
        ]

    def coverage(self, month: str) -> dict[str, Record]:
        return {
            row["provider"]: row for row in query(self.warehouse, "statement/coverage", month=month).records()
        }

    def missing_days(self, month: str, providers: list[str]) -> str:
        days = set(days_from(*period(month)))
        bills = self.coverage(month)
        missing = {
            name: days.difference(bills[name]["covered"] if name in bills else ()) for name in providers
        }
        return " ".join(f"{name}: {describe_days(own)}." for name, own in missing.items() if own)

    def lost_days(self, month: str) -> str:
        """A closed month's bill that has left the warehouse is unknown, and no refund."""
        return self.missing_days(month, list(self.closed[month].billed_usd))


def as_recorded(line: Record) -> Record:
    """A statement that recorded no certainty reads as it did when it was closed."""
    unrecorded = ("approximate_usd", "doubts") if line["approximate_usd"] is None else ()
    return {name: value for name, value in line.items() if name not in unrecorded}


def checksum(closing: Closing, entries: Path) -> str:
    return xxhash.xxh3_64_hexdigest(
        closing.model_dump_json(exclude={"checksum"}).encode() + entries.read_bytes()
    )


def load_closing(path: Path) -> Closing:
    try:
        closing = Closing.model_validate_json(path.read_bytes())
        if closing.month == path.stem and closing.checksum == checksum(closing, path.with_suffix(".parquet")):
            return closing
    except (ValidationError, FileNotFoundError):
        pass
    raise TieoutError(
        f"{path} or its Parquet file has changed since it was closed. Restore both from a backup."
    )
