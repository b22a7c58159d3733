"""Each provider-day's bill. Its record names its Parquet files, so replacing the record commits a pull."""

import gzip
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import xxhash
from pandera.errors import SchemaError
from pydantic import TypeAdapter

from tieout.connectors.bill import Bill, NoBill, Reply
from tieout.pipelines.store.checksums import checksum, is_intact, load_sealed, save_sealed
from tieout.pipelines.store.layout import digest, locked, write_atomically
from tieout.schemas.bills import Ledger, Usage
from tieout.schemas.errors import TieoutError
from tieout.schemas.table import Row, Table, frame
from tieout.schemas.wording import dollars

NO_MINUTES = (
    "There is no usage by the minute for this day, so lines with no token counts are matched to its charges "
    "by the hour or the day, which tells tasks apart less well."
)


@dataclass(frozen=True)
class Restatement:
    previous_usd: Decimal
    current_usd: Decimal
    seen_at: datetime


@dataclass(frozen=True)
class BillRecord:
    """The last good bill, if there has been one, and how the latest pull went."""

    billed_usd: Decimal | None = None
    is_final: bool = False
    is_presumed: bool = False
    covers_until: datetime | None = None
    uncharged_tiers: Sequence[str] = ()
    is_collapsed: bool = False
    names_requests: bool = False
    has_usage_by_model: bool = False
    last_day: date | None = None  # of the longest period that a line is for
    notes: Sequence[str] = ()
    was_whole_day: bool = False  # the day was over, and wholly covered, when it was pulled
    pulled_at: datetime | None = None
    origin: str | None = None  # digest of the settings and bill files that it was read with
    account: str | None = None  # changes with the account that was asked. None where that is not known
    files: dict[str, str] = field(default_factory=dict)  # ledger, usage and minutes, where they have rows
    checksums: dict[str, str] = field(default_factory=dict)  # of those files, by name
    has_tried_minutes: bool = False
    lacks_minutes: bool = False  # they were asked for, and none came or only longer spans
    awaits_names: bool = False
    replies: Sequence[str] = ()
    restatements: Sequence[Restatement] = ()
    problem: str | None = None
    has_failed: bool = False


OTHER_ACCOUNT = (
    "This bill was pulled with an earlier key or address, and the present one does not serve the day."
)
RECORD = TypeAdapter(BillRecord)
LOST = BillRecord(problem="The stored bill is damaged.", has_failed=True)  # it had a bill, and has no record


def day_folder(store: Path, provider: str, day: date) -> Path:
    return store / "bills" / provider / day.isoformat()


def load_record(store: Path, provider: str, day: date) -> BillRecord:
    folder = day_folder(store, provider, day)
    record = load_sealed(folder / "bill.json", RECORD)
    return record or (LOST if any(folder.glob("*.parquet")) else BillRecord())


def load_records(store: Path, providers: Iterable[str]) -> dict[tuple[str, date], BillRecord]:
    stored = (
        (provider, date.fromisoformat(folder.name))
        for provider in providers
        for folder in sorted((store / "bills" / provider).glob("????-??-??"))
    )
    return {key: load_record(store, *key) for key in stored}


def is_whole(folder: Path, record: BillRecord) -> bool:
    return record is not LOST and all(
        is_intact(folder / name, each) for name, each in record.checksums.items()
    )


def checksums(folder: Path, files: dict[str, str]) -> dict[str, str]:
    return {name: checksum(folder / name) for name in files.values()}


def save_pull(
    store: Path, provider: str, result: Bill | NoBill, origin: str, now: datetime, account: str | None = None
) -> BillRecord:
    """Store what a pull gave. A day that fails, here or at the provider, keeps its last good bill."""
    folder = day_folder(store, provider, result.day)
    with locked(store, "bills"):
        old = load_record(store, provider, result.day)
        if old.pulled_at and old.pulled_at > now:
            return old  # another run has stored a later pull
        if old == BillRecord():
            commit(folder, old)  # so that files with no record are never the work of a crash
        if isinstance(result, NoBill):
            # A provider forgets old days, and people delete old downloads. Neither makes a stored bill wrong.
            is_news = result.is_failure or old.billed_usd is None
            record = replace(old, problem=result.reason if is_news else None, has_failed=result.is_failure)
            if old.billed_usd and old.account and account not in (None, old.account):
                record = replace(record, notes=list(dict.fromkeys([*old.notes, OTHER_ACCOUNT])))
        else:
            try:
                record = store_bill(folder, provider, result, old, now, old.origin == origin)
            except TieoutError as error:
                record = replace(old, problem=str(error), has_failed=True)
        if old is LOST and "ledger" not in record.files:
            return old  # its files stay, for a backup's record to name
        record = replace(record, origin=origin, account=account or old.account)
        if record != old:
            commit(folder, record)
        return record


def store_bill(
    folder: Path, provider: str, bill: Bill, old: BillRecord, now: datetime, is_same_origin: bool
) -> BillRecord:
    if is_same_origin and stops_earlier(bill, old):
        return replace(old, problem=None, has_failed=False)
    is_collapsed = any(line["component"] == "total" for line in bill.lines)
    has_usage_by_model = any(row.get("model") for row in bill.usage)
    has_lost_usage = is_same_origin and old.has_usage_by_model and not has_usage_by_model
    refuse_worse_bill(folder, bill, is_collapsed, has_lost_usage, old)
    billed_usd = sum((line["billed_usd"] for line in bill.lines), Decimal(0))
    names_requests = any(line.get("request_id") for line in bill.lines)
    if old.names_requests and not names_requests and billed_usd == old.billed_usd:
        # Providers keep requests for less time than totals.
        return replace(old, is_final=bill.is_final, problem=None, has_failed=False)
    lines = [{**line, "line_id": number} for number, line in enumerate(in_order(bill.lines), start=1)]
    kept = {k: v for k, v in old.files.items() if k != "minutes"} if is_whole(folder, old) else None
    files = write_table(folder, "ledger", Ledger, provider, bill.day, lines, kept)
    files |= write_table(folder, "usage", Usage, provider, bill.day, in_order(bill.usage), kept)
    is_same = old.billed_usd is not None and files == kept

    restatements = list(old.restatements)
    if old.was_whole_day and old.billed_usd is not None and old.billed_usd != billed_usd:
        restatements.append(Restatement(old.billed_usd, billed_usd, now))
    record = BillRecord(
        billed_usd=billed_usd,
        is_final=bill.is_final,
        is_presumed=bill.is_presumed,
        covers_until=bill.covers_until,
        uncharged_tiers=list(bill.uncharged_tiers),
        is_collapsed=is_collapsed,
        names_requests=names_requests,
        has_usage_by_model=has_usage_by_model,
        last_day=max(filter(None, (line.get("last_day") for line in lines)), default=None),
        notes=[*bill.notes, *([NO_MINUTES] if is_same and old.lacks_minutes else [])],
        was_whole_day=bill.covers_until is None and bill.day < now.astimezone(UTC).date(),
        pulled_at=old.pulled_at,
        origin=old.origin,
        account=old.account,
        files=old.files if is_same else files,
        checksums=old.checksums if is_same else checksums(folder, files),
        has_tried_minutes=is_same and old.has_tried_minutes,
        lacks_minutes=is_same and old.lacks_minutes,
        awaits_names=bill.awaits_names,
        replies=old.replies
        if is_same
        else list(dict.fromkeys([*old.replies, *keep_replies(folder.parent, bill.replies)])),
        restatements=restatements,
    )
    return record if record == old else replace(record, pulled_at=now)


def stops_earlier(bill: Bill, old: BillRecord) -> bool:
    """A provider's watermark can fall back: it differs from one query to the next."""
    if old.billed_usd is None or bill.covers_until is None:
        return False
    return old.covers_until is None or bill.covers_until < old.covers_until


def refuse_worse_bill(
    folder: Path, bill: Bill, is_collapsed: bool, has_lost_usage: bool, old: BillRecord
) -> None:
    if not old.billed_usd:
        return
    if not bill.lines:
        change = "came back empty"
    elif is_collapsed and not old.is_collapsed:
        change = "came back as one total with no detail"
    elif has_lost_usage:  # without it, unlogged spend could pass for the tasks'
        change = "came back with no usage by model"
    else:
        return
    raise TieoutError(
        f"The day was billed {dollars(old.billed_usd)} and {change}, so the earlier bill is kept. Check that the key "
        f"or download is for the same account, and rerun the day. If the new reply is right, first delete {folder}."
    )


def save_minutes(
    store: Path, provider: str, day: date, rows: Sequence[Row] | None, asked: BillRecord
) -> BillRecord:
    folder = day_folder(store, provider, day)
    with locked(store, "bills"):
        old = load_record(store, provider, day)
        if old.files != asked.files:
            return old  # another run has stored a later bill, and fetches its minutes
        if rows and "usage" in old.files:
            rows = named_as(pl.read_parquet(folder / old.files["usage"], glob=False), rows)
        new = write_table(folder, "minutes", Usage, provider, day, in_order(rows or ()))
        sums = old.checksums | checksums(folder, new)
        is_coarse = not rows or any(row["ends_at"] - row["starts_at"] > timedelta(minutes=1) for row in rows)
        notes = list(dict.fromkeys([*old.notes, NO_MINUTES])) if is_coarse else old.notes
        record = replace(
            old,
            files=old.files | new,
            checksums=sums,
            notes=notes,
            has_tried_minutes=True,
            lacks_minutes=is_coarse,
        )
        commit(folder, record)
        return record


def named_as(usage: pl.DataFrame, minutes: Sequence[Row]) -> Sequence[Row]:
    """Minutes are fetched once, and names may be out of reach just then. The day's own usage has them."""
    for owner, name in (("scope_id", "scope_name"), ("api_key_id", "api_key_name")):
        names = dict(usage.select(owner, name).iter_rows())
        minutes = [row if row.get(name) else {**row, name: names.get(row.get(owner))} for row in minutes]
    return minutes


def in_order(rows: Iterable[Row]) -> list[Row]:
    """The same rows get the same order, and so the same numbers and digest, however they were paged."""
    return sorted(
        rows, key=lambda row: [(name, str(value)) for name, value in sorted(row.items()) if value is not None]
    )


def write_table(
    folder: Path,
    name: str,
    table: type[Table],
    provider: str,
    day: date,
    rows: Sequence[Row],
    kept: dict[str, str] | None = None,
) -> dict[str, str]:
    """Validate and write rows, unless they are among the `kept` files: a file is named after its content."""
    if not rows:
        return {}
    path = folder / f"{name}-{digest(rows)}.parquet"
    if not kept or kept.get(name) != path.name:
        try:
            checked = table.validate(
                frame(table, ({**row, "provider": provider, "day": day} for row in rows))
            )
        except (SchemaError, pl.exceptions.PolarsError, TypeError, OverflowError) as error:
            raise TieoutError(f"The provider's {name} is not valid, so it was not stored: {error}") from None
        content = io.BytesIO()
        checked.write_parquet(content)
        write_atomically(path, content.getvalue())
    return {name: path.name}


def keep_replies(provider_folder: Path, replies: Iterable[Reply]) -> list[str]:
    """Each reply once, however many days were read from it: its request on the first line, then its body."""
    names = []
    for reply in replies:
        content = f"{reply.request}\n{reply.body}".encode(errors="backslashreplace")
        name = f"replies/{xxhash.xxh3_64_hexdigest(content)}.txt.gz"
        if not (provider_folder / name).exists():
            write_atomically(provider_folder / name, gzip.compress(content, compresslevel=3))
        names.append(name)
    return names


def commit(folder: Path, record: BillRecord) -> None:
    save_sealed(folder / "bill.json", RECORD.dump_json(record, indent=1))
    remove_unlisted(folder, record)


def remove_unlisted(folder: Path, record: BillRecord) -> None:
    for path in folder.glob("*.parquet"):
        if path.name not in record.files.values():
            path.unlink()
