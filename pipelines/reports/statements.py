"""Month-end statements. A closed one never changes: what changes later is an adjustment on the next.

`MONTH.parquet` holds a statement's entries task by task, so that it can be grouped by any label afterwards.
`MONTH.json` is written last, and is what makes the month closed.
"""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import xxhash
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from pydantic import BaseModel, ValidationError

from tieout.connectors.days import days_from
from tieout.pipelines.reports.cents import in_cents, to_cents
from tieout.pipelines.reports.queries import Record, open_warehouse, query, records
from tieout.pipelines.reports.selection import check_label, check_pairs, period
from tieout.pipelines.store.layout import locked, move_durably, write_atomically
from tieout.schemas.config.labels import Pairs
from tieout.schemas.config.section import refuse_unknown
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days

# All that version 0.1.0 recorded of a dollar.
TASK_FIELDS = ("role", "variant", "release", "model", "outcome", "run_id", "task_id")


class Closing(BaseModel):
    month: str
    closed_at: datetime | None  # None for a preview
    cents: dict[str, int]  # what it books for its own month, and for each earlier one that changed
    billed_usd: dict[str, Decimal]  # by provider
    provisional_days: dict[str, list[date]]
    estimated_usd: Decimal  # calls on no bill, which it leaves out
    invoices: dict[str, Decimal] = {}  # by provider
    checksum: str = ""


@dataclass(frozen=True)
class View:
    """How to show a statement. None of it changes what is closed."""

    by: str = "role"
    where: Pairs = ()


def statement(
    project: Project, month: str, view: View, invoices: dict[str, Decimal], now: datetime, is_preview: bool
) -> Record:
    """Close the month, unless it is closed already or this is a preview, and give its statement."""
    folder = project.data_dir / "statements"
    try:
        with open_warehouse(project, folder) as warehouse:
            folder.mkdir(mode=0o770, exist_ok=True)
            with locked(folder, "close"):
                books = Books(project, folder, warehouse, view)
                books.check(month, invoices)
                if month in books.closed:
                    return books.reread(month, invoices)
                closing = books.draw_up(month, invoices, now.date())
                if not is_preview:
                    closing = books.save(closing, now)
                return books.describe(closing, "unbooked", {})
    except OSError as error:
        raise TieoutError(
            f"{folder} could not be used: {error.strerror}. No statement was changed."
        ) from None


class Books:
    def __init__(self, project: Project, folder: Path, warehouse: DuckDBPyConnection, view: View) -> None:
        self.project = project
        self.folder = folder
        self.warehouse = warehouse
        self.closed = {path.stem: load_closing(path) for path in sorted(folder.glob("????-??.json"))}
        self.view = view
        # The months that version 0.1.0 closed.
        self.unlabelled = [month for month in self.closed if "labels" not in self.saved([month]).columns]

    def check(self, month: str, invoices: Mapping[str, Decimal]) -> None:
        """Refuse a misspelt name before anything is closed. A statement may have labels that the warehouse has lost."""
        closing = self.closed.get(month)
        providers = list(closing.billed_usd if closing else self.project.config.providers)
        try:
            refuse_unknown(list(invoices), providers, "provider in --invoice")
        except ValueError as error:
            raise ConfigError(str(error)) from None
        self.open_statements([month] if closing else [])
        if not self.recorded(self.view.by):
            check_label(self.warehouse, self.view.by, also=["outcome"])
        for name, value in self.view.where:
            if value not in self.recorded(name):
                check_pairs(self.warehouse, ((name, value),))
            if month in self.unlabelled and name not in TASK_FIELDS:
                raise ConfigError(
                    f"{month} was closed by version 0.1.0, which recorded no {name}. Leave out --where."
                )

    def recorded(self, label: str) -> list[str]:
        return [value for (value,) in query(self.warehouse, "statement/recorded", label=label).values]

    def draw_up(self, month: str, invoices: dict[str, Decimal], today: date) -> Closing:
        providers = list(self.project.config.providers)
        if not providers:
            raise TieoutError("A statement is of billed money, and the config has no [providers].")
        if period(month)[1] >= today:
            raise TieoutError(f"{month} is not over yet (UTC). For the days so far, run `tieout report`.")
        if missing := self.missing_days(month, providers):
            advice = [self.advise(month, name, days) for name, days in missing.items()]
            raise TieoutError("\n".join([f"{month} cannot be closed, because days are missing.", *advice]))
        earlier = [other for other in self.closed if other < month and not self.lost_days(other)]
        bills = self.coverage(month)
        return Closing(
            month=month,
            closed_at=None,
            cents={month: 0} | self.find_unbooked([*earlier, month], list(self.closed)),
            billed_usd={name: bills[name]["billed_usd"] for name in providers},
            provisional_days={name: days for name in providers if (days := bills[name]["provisional"])},
            estimated_usd=sum((bill["estimated_usd"] for bill in bills.values()), Decimal(0)),
            invoices=invoices,
        )

    def advise(self, month: str, name: str, days: set[date]) -> str:
        config, (first, last) = self.project.config, period(month)
        steps = [f"{name}: {describe_days(days)}."]
        if config.start > first:
            steps.append(f"Begin by moving `start` back to {first}.")
        if config.providers[name].files:
            steps.append(
                "Add a download that covers them in full, and run `tieout run`. If yours does, and nothing was spent "
                f"or logged then, say so in its name, as in cost_{first:%Y_%m_%d}_to_{last:%Y_%m_%d}.csv."
            )
        else:
            steps.append(
                f"Pull them with `tieout run --provider {name} --from {min(days)} --to {max(days)}`."
            )
        if problems := self.coverage(month).get(name, {}).get("problems"):
            steps.append(f"The last run said: {problems[0]}")
        return " ".join(steps)

    def save(self, closing: Closing, now: datetime) -> Closing:
        entries, draft = self.folder / f"{closing.month}.parquet", self.folder / "draft.parquet"
        self.warehouse.table("unbooked").write_parquet(str(draft))
        move_durably(draft, entries)
        closing = closing.model_copy(update={"closed_at": now.replace(microsecond=0)})
        closing.checksum = checksum(closing, entries)
        write_atomically(entries.with_suffix(".json"), closing.model_dump_json(indent=2).encode())
        return closing

    def reread(self, month: str, invoices: Mapping[str, Decimal]) -> Record:
        """The statement as it was closed, and beside it what has changed since."""
        lost = self.lost_days(month)
        changes = self.find_unbooked([] if lost else [month], [month])
        return self.describe(self.closed[month], "booked", invoices) | {
            "adjustments": self.lines("unbooked", changes),
            "carried_to": [
                other for other, later in self.closed.items() if other != month and month in later.cents
            ],
        }

    def describe(self, closing: Closing, entries: str, late_invoices: Mapping[str, Decimal]) -> Record:
        month = closing.month
        earlier = {other: cents for other, cents in closing.cents.items() if other != month}
        lines, prior = self.lines(entries, {month: closing.cents[month]}), self.lines(entries, earlier)
        return {
            "month": month,
            "by": self.view.by,
            "where": dict(self.view.where),
            "closed_at": closing.closed_at,
            "billed_usd": total(lines),
            "total_usd": total(lines + prior),
            "providers": closing.billed_usd,
            "invoices": tie_invoices(closing, late_invoices),
            "provisional_days": closing.provisional_days,
            "estimated_usd": closing.estimated_usd,
            "lines": lines,
            "prior_adjustments": prior,
            "adjustments": [],
            "carried_to": [],
            "not_compared": [other for other in self.closed if other <= month and self.lost_days(other)],
            "without_labels": [other for other in closing.cents if other in self.unlabelled],
        }

    def saved(self, statements: list[str]) -> DuckDBPyRelation:
        files = [glob.escape(str(self.folder / f"{month}.parquet")) for month in statements]
        if not files:
            return self.warehouse.sql("select '' as month limit 0")
        return self.warehouse.read_parquet(files, hive_partitioning=False, union_by_name=True)

    def open_statements(self, statements: list[str]) -> None:
        self.warehouse.register("saved", self.saved(statements))
        query(self.warehouse, "statement/booked")

    def find_unbooked(self, months: list[str], statements: list[str]) -> dict[str, int]:
        """Make the tables `booked`, from these statements, and `unbooked`. Returns the latter's cents by month."""
        self.open_statements(statements)
        found = records(self.warehouse, "statement/unbooked", months=months, unlabelled=self.unlabelled)
        return {row["month"]: row["cents"] for row in found}

    def lines(self, entries: str, cents: Mapping[str, int]) -> list[Record]:
        """Each month's lines, in whole cents that add up to its `cents`. A part of a month is rounded by itself."""
        lines = []
        for month, booked in cents.items():
            view = {"field": self.view.by, "where": self.view.where}
            found = records(self.warehouse, "statement/lines", entries=entries, month=month, **view)
            # Among equal remainders the name decides. Another order would move a closed statement's cents.
            ranked = sorted(found, key=lambda line: (line["kind"], line["name"] is None, line["name"] or ""))
            whole = None if self.view.where else Decimal(booked).scaleb(-2)
            for line, usd in zip(
                ranked, in_cents([line["exact_usd"] for line in ranked], whole), strict=True
            ):
                line["usd"] = usd
            lines += [as_recorded(month, line) for line in found]
        return lines

    def coverage(self, month: str) -> dict[str, Record]:
        return {row["provider"]: row for row in records(self.warehouse, "statement/coverage", month=month)}

    def missing_days(self, month: str, providers: list[str]) -> dict[str, set[date]]:
        days = set(days_from(*period(month)))
        bills = self.coverage(month)
        missing = {
            name: days.difference(bills[name]["covered"] if name in bills else ()) for name in providers
        }
        return {name: own for name, own in missing.items() if own}

    def lost_days(self, month: str) -> dict[str, set[date]]:
        """A closed month's bill that has left the warehouse is unknown, and no refund."""
        return self.missing_days(month, list(self.closed[month].billed_usd))


def as_recorded(month: str, line: Record) -> Record:
    """A statement that recorded no certainty reads as it did when it was closed."""
    names = ["kind", "name", "usd", "exact_usd"]
    names += ["approximate_usd", "doubts"] if line["approximate_usd"] is not None else []
    names += [name for name in ("owned_usd", "untagged_usd") if line[name]]
    return {"month": month} | {name: line[name] for name in names}


def total(lines: list[Record]) -> Decimal:
    return sum((line["usd"] for line in lines), Decimal("0.00"))


def tie_invoices(closing: Closing, late: Mapping[str, Decimal]) -> list[Record]:
    """Each invoice against its provider's ledger. One that is given after the close is shown, and not kept."""
    given = [(name, usd, True) for name, usd in closing.invoices.items()]
    given += [(name, usd, False) for name, usd in late.items() if usd != closing.invoices.get(name)]
    return [
        {
            "provider": name,
            "invoice_usd": usd,
            "ledger_usd": (ledger := to_cents(closing.billed_usd[name])),
            "variance_usd": usd - ledger,
            "is_kept": is_kept,
        }
        for name, usd, is_kept in given
    ]


def checksum(closing: Closing, entries: Path) -> str:
    return xxhash.xxh3_64_hexdigest(
        closing.model_dump_json(exclude={"checksum"}, exclude_defaults=True).encode() + entries.read_bytes()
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
