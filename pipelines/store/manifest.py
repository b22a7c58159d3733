"""The list of logs read so far and of the files that hold their lines. Replacing it commits a read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tieout.connectors.logs.files import Position
from tieout.pipelines.store.checksums import load_sealed, save_sealed
from tieout.schemas.errors import TieoutError

UNDATED = date.min  # lines with no timestamp are filed under this day
BATCH_LINES = 2_000_000
BATCH_SPANS = 100_000  # fewer, because whole traces are held in memory


@dataclass
class Log:
    """A run of bytes that only grows, under whatever name and compression it has now."""

    head: str
    read_with: str  # the source's settings and the readers' version. Where those differ, it is read again
    position: Position = field(default_factory=Position)
    # Earlier versions of its file, whose other lines still count.
    corrects: list[int] = field(default_factory=list)
    has_yielded: bool = False  # some line of it is a call, an activity or an outcome
    first_id: int | None = None  # the id that it had at first, if it has been read again under a new one
    marks: list[str] = field(default_factory=list)  # under a query, what a shorter copy is first suspected by


@dataclass
class LogFile:
    log_id: int | None = None
    size_read: int = 0
    stamp: str | None = None  # the file's size and times and `read_with`, when last read to its end
    problem: tuple[int, str] | None = None  # line and reason, where the end of the file cannot be read


@dataclass(frozen=True)
class TableDay:
    log_id: int
    stamp: tuple[int, str]  # the count and checksum of its rows in the database
    rows: int  # that count here, deleted ones among them
    hashes_file: str  # what those rows were. It never changes
    checksum: str
    is_queried: bool  # its lines came from a query, so they cannot be told by row


@dataclass(frozen=True)
class LogTable:
    time_column: str | None = None  # it stays, so that no setting can move a row to another day
    days: dict[str, TableDay] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredFile:
    """A Parquet file of `LogLines`, of one day and category. It never changes."""

    day: date
    category: str  # work, outcome, span or rejected
    rows: int
    checksum: str
    log_ids: tuple[
        int, ...
    ] = ()  # the logs that its lines came from. Empty if it was damaged before an upgrade
    is_from_spans: bool = False  # worked out from stored spans, and replaced when they change


@dataclass
class Source:
    """A `[[logs]]` entry as the config last had it. Its settings hold for all its lines, even of deleted files."""

    settings: dict[str, Any]
    is_amended: bool = False  # some lines may have been stored under other settings
    # Version 0.1.0 did not store whether a line named its provider, so these are taken for the source's.
    former_providers: list[str] = field(default_factory=list)


@dataclass
class Manifest:
    hasher: int | None = None  # what DuckDB's hash() gave for a fixed text when key_hash was first stored
    next_log_id: int = 1
    logs: dict[int, Log] = field(default_factory=dict)
    files: dict[str, LogFile] = field(default_factory=dict)
    tables: dict[str, LogTable] = field(default_factory=dict)
    stored: dict[str, StoredFile] = field(default_factory=dict)
    # Each day's other days that share a request id or a doubled session with it, and those that share a trace.
    links: dict[date, set[date]] = field(default_factory=dict)
    trace_links: dict[date, set[date]] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    # By log: from which line on its undated outcomes have which place, in the order that `first_seen` starts.
    places: dict[int, list[tuple[int, int]]] = field(default_factory=dict)

    def take_id(self) -> int:
        self.next_log_id += 1
        return self.next_log_id - 1

    def places_of(self, log_id: int) -> list[tuple[int, int]]:
        return self.places.get(log_id) or [(0, self.first_seen(log_id))]

    def stored_names(self, category: str | None = None, days: Iterable[date] | None = None) -> list[str]:
        wanted = None if days is None else set(days)
        return sorted(
            name
            for name, file in self.stored.items()
            if category in (None, file.category) and (wanted is None or file.day in wanted)
        )

    def batches(self, category: str, days: Iterable[date]) -> Iterator[list[date]]:
        """The days that have lines of a category, a few at a time, so that memory does not grow with a backfill."""
        lines: Counter[date] = Counter()
        for file in self.stored.values():
            if file.category == category:
                lines[file.day] += file.rows
        batch: list[date] = []
        size = 0
        for day in sorted(lines.keys() & set(days)):
            if batch and size + lines[day] > (BATCH_SPANS if category == "span" else BATCH_LINES):
                yield batch
                batch, size = [], 0
            batch.append(day)
            size += lines[day]
        if batch:
            yield batch

    def first_seen(self, log_id: int) -> int:
        """A log's place in the order in which logs were found. Reading it again does not change that."""
        return (log_id in self.logs and self.logs[log_id].first_id) or log_id

    def with_linked(self, days: Iterable[date]) -> set[date]:
        return linked(self.links, days)


def link(links: dict[date, set[date]], days: list[date]) -> None:
    for day in days:
        links.setdefault(day, set()).update(set(days) - {day})


def linked(links: dict[date, set[date]], days: Iterable[date]) -> set[date]:
    return {other for day in days for other in (day, *links.get(day, ()))}


MANIFEST = TypeAdapter(Manifest)


def manifest_path(store: Path) -> Path:
    return store / "logs" / "manifest.json"


def load_manifest(store: Path) -> Manifest:
    manifest = load_sealed(manifest_path(store), MANIFEST)
    if manifest is None:
        raise TieoutError(
            f"{manifest_path(store)} and its spare are missing or damaged, so the warehouse is kept as it was. "
            "Restore the data directory from a backup. Or, to start again from the log files that are still there, "
            f"move {store / 'logs'} and the warehouse elsewhere."
        )
    return manifest


def save_manifest(store: Path, manifest: Manifest) -> None:
    save_sealed(manifest_path(store), MANIFEST.dump_json(manifest))


def stored_paths(store: Path, names: Iterable[str]) -> list[Path]:
    return [store / "logs" / name for name in names]


def hashes_folder(store: Path) -> Path:
    return store / "logs" / "rows"


def remove_unlisted_files(store: Path, manifest: Manifest) -> None:
    for path in set(store.glob("logs/*/*.parquet")) - set(stored_paths(store, manifest.stored)):
        path.unlink()
    listed = {day.hashes_file for table in manifest.tables.values() for day in table.days.values()}
    for path in hashes_folder(store).glob("*.hashes"):
        if path.name not in listed:
            path.unlink()
