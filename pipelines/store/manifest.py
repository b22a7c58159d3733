"""The list of logs read so far and of the files that hold their lines. Replacing it commits a read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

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
    settings: str  # digest of the source's settings that it was read with
    position: Position = field(default_factory=Position)
    corrects: list[int] = field(
        default_factory=list
    )  # earlier versions of its file, whose other lines still count
    days: set[date] = field(default_factory=set)  # of its lines, and of the versions that it corrects
    has_yielded: bool = False  # some line of it is a call, an activity or an outcome


@dataclass
class LogFile:
    log_id: int | None = None
    size_read: int = 0
    stamp: str | None = None  # the file's size and times and its source's settings, when last read to its end
    problem: tuple[int, str] | None = None  # line and reason, where the end of the file cannot be read


@dataclass(frozen=True)
class StoredFile:
    """A Parquet file of `LogLines`. It never changes."""

    day: date
    category: Annotated[str, Field(alias="shelf")]
    rows: int
    checksum: str
    is_from_spans: Annotated[bool, Field(alias="is_traced")] = False  # not read, but worked out


@dataclass(frozen=True)
class IdRun:
    """A file of the index of ids. It can be made again from the parts."""

    entries: int
    hasher: int
    checksum: str
    intact_until_ns: int


@dataclass
class Manifest:
    hasher: int | None = None  # what DuckDB's hash() gave for a fixed text when key_hash was first stored
    next_log_id: int = 1
    logs: dict[int, Log] = field(default_factory=dict)
    files: dict[str, LogFile] = field(default_factory=dict)
    stored: Annotated[dict[str, StoredFile], Field(alias="parts")] = field(default_factory=dict)
    links: dict[date, set[date]] = field(
        default_factory=dict
    )  # other days that share a request id with a day
    trace_links: dict[date, set[date]] = field(default_factory=dict)  # and those that share a trace
    id_runs: dict[str, dict[str, IdRun]] = field(default_factory=dict)  # by category

    def stored_names(self, category: str | None = None, days: Iterable[date] | None = None) -> list[str]:
        wanted = None if days is None else set(days)
        return sorted(
            name
            for name, file in self.stored.items()
            if category in (None, file.category) and (wanted is None or file.day in wanted)
        )

    def batches(self, category: str, days: Iterable[date]) -> Iterator[list[date]]:
        """The days that have lines on a category, a few at a time, so that memory does not grow with a backfill."""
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

    def with_linked(self, days: Iterable[date]) -> set[date]:
        return linked(self.links, days)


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
    save_sealed(manifest_path(store), MANIFEST.dump_json(manifest, by_alias=True))


def stored_paths(store: Path, names: Iterable[str]) -> list[Path]:
    return [store / "logs" / name for name in names]


def remove_unlisted_files(store: Path, manifest: Manifest) -> None:
    listed = set(manifest.stored).union(*manifest.id_runs.values())
    for path in store.glob("logs/*/*"):
        if path.suffix in (".parquet", ".arrow") and f"{path.parent.name}/{path.name}" not in listed:
            path.unlink()
