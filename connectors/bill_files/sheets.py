"""A bill in CSV as text cells under their column names, with errors that name the file and the line."""

import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cache, cached_property
from itertools import repeat
from json.encoder import encode_basestring_ascii as json_text
from os import SEEK_END
from pathlib import Path
from typing import Any, TextIO, TypeVar

from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.copies import kept_on_disk
from tieout.connectors.csv_rows import (
    CsvRow,
    Header,
    UnevenRow,
    by_distinct,
    column_name,
    read_columns,
    read_header,
    read_rows,
)
from tieout.connectors.days import end_of
from tieout.connectors.outages import Unreachable
from tieout.connectors.places import find_files
from tieout.schemas.config.section import is_url
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import File, Project

MAX_BYTES = 64 * 2**20
GZIP, PARQUET = b"\x1f\x8b", b"PAR1"  # how such files begin

Cells = dict[str, str | None]
Value = TypeVar("Value")


class UnreadableFile(TieoutError):
    """The message names the file, the line where there is one, and the fix."""


@dataclass(frozen=True)
class Sheet:
    """Held by column, because most columns repeat a few texts, and each need be understood only once."""

    label: str
    separator: str
    columns: Sequence[str]
    lines: Sequence[int] = ()  # each row's line number
    cells: Mapping[str, Sequence[str | None]] = field(default_factory=dict)  # by column

    def has(self, column: str, *, otherwise: str) -> bool:
        """Whether this is the kind of download that has `column`, or the kind that has the other."""
        if column not in self.columns and otherwise not in self.columns:
            raise UnreadableFile(
                f"{self.label} has neither {column} nor {otherwise} among its columns. "
                "Restore the header, or leave the file out of `files`."
            )
        return column in self.columns

    def texts(self, column: str) -> Sequence[str | None]:
        return self.cells.get(column) or [None] * len(self.lines)

    def each(self, read: Callable[[Cells], Value], *columns: str) -> Iterator[Value]:
        """What `read` makes of these columns, row by row. Rows that are alike in them share one result."""
        if not (names := [name for name in columns if name in self.cells]):
            return (read({}) for _ in self.lines)
        read_once = cache(lambda *texts: read(dict(zip(names, texts, strict=True))))
        return map(read_once, *map(self.texts, names))

    def as_json(self, *columns: str) -> list[str]:
        """Each row with its line and just these columns, which leaves the personal ones behind."""
        parts: list[Iterable[str]] = [repeat('{"line":'), map(str, self.lines)]
        for name in filter(self.cells.__contains__, columns):
            texts = self.cells[name]
            written = (
                map(json_text, filter(None, texts))
                if all(texts)
                else (json_text(text) if text else "null" for text in texts)
            )
            parts += repeat(f",{json_text(name)}:"), written
        return list(map("".join, zip(*parts, repeat("}"))))

    def error(self, line: int, problem: str) -> UnreadableFile:
        return UnreadableFile(f"{self.label}, line {line}: {problem}")

    def worked_out(self, *columns: Iterable[Any]) -> list[list[Any]]:
        """Each of these gives a value for every row. The first row for which one raises ValueError is blamed."""
        results: list[list[Any]] = [[] for _ in columns]
        faults: dict[int, ValueError] = {}
        for values, column in zip(results, columns, strict=True):
            try:
                values.extend(column)
            except ValueError as error:
                faults.setdefault(self.lines[len(values)], error)
        if faults:
            fix = "Correct the line, delete it if it is a total, or download the file again."
            raise self.error(min(faults), f"{faults[min(faults)]}. {fix}")
        return results


def required(text: str | None, column: str) -> str:
    if not text:
        raise ValueError(f"{column} is empty")
    return text


class BillFiles(Connector):
    """A provider's `files`, by their labels."""

    def __init__(self, name: str, project: Project, now: datetime) -> None:
        self.provider = project.config.providers[name]
        self.name, self.project, self.now = name, project, now
        self.last_row_days: dict[str, date] = {}  # by label, for files whose rows are in order of time
        # A bucket is not asked until the pull, and fails only that.
        if not any(map(is_url, self.provider.files)):
            self.find()

    @cached_property
    def files(self) -> dict[str, Path]:
        found = self.find()
        paths = kept_on_disk(found, self.project.data_dir / "downloads" / self.name)
        return dict(zip(map(self.project.label, found), paths, strict=True))

    def find(self) -> list[File]:
        if found := find_files(self.project, self.provider.files):
            return found
        problem = f"providers.{self.name}.files: nothing matches {', '.join(self.provider.files)}."
        if any(map(is_url, self.provider.files)):
            raise Unreachable(problem)
        raise ConfigError(f"{problem} Paths are relative to {self.project.root}.")

    @abstractmethod
    def bills(self, days: Sequence[date]) -> Iterable[Bill | NoBill]:
        """May raise `UnreadableFile`, but only before its first result."""

    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        try:
            yield from (self.doubted(each) if isinstance(each, Bill) else each for each in self.bills(days))
        except (UnreadableFile, Unreachable) as error:  # any day might be in that file
            yield from (NoBill(day, str(error), is_failure=True) for day in days)

    def doubted(self, bill: Bill) -> Bill:
        """Note the signs that a day's file stops within it. People type files with no line end, too."""
        paths = {reply.request: self.files[reply.request] for reply in bill.replies}
        saved = {label: datetime.fromtimestamp(path.stat().st_mtime, UTC) for label, path in paths.items()}
        early = [label for label in paths if saved[label].date() == bill.day]
        notes = [
            f"{label} was saved before {bill.day} was over, so it may lack some charges. Add a later download."
            for label in early
        ] + [
            f"{label} stops with no line end. If it is a download, it was cut short: download it again. "
            "If it is whole, add the line end."
            for label, path in paths.items()
            if self.last_row_days.get(label, bill.day) == bill.day and lacks_line_end(path)
        ]
        if early and len(early) == len(paths):
            bill = replace(bill, covers_until=min(max(saved.values()), bill.covers_until or end_of(bill.day)))
        return replace(bill, is_final=bill.is_final and not early, notes=[*bill.notes, *notes])


def lacks_line_end(path: Path) -> bool:
    """Providers end a CSV file with one. Gzip and Parquet cannot be read at all once they are cut."""
    with path.open("rb") as file:
        is_packed = file.read(4).startswith((GZIP, PARQUET))
        file.seek(-1, SEEK_END)
        return not is_packed and file.read() not in b"\r\n"


@contextmanager
def opening(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableFile(
            f"Cannot read {label}: {error.strerror}. Put that right, then run again."
        ) from None
    except UnicodeDecodeError:
        raise UnreadableFile(f"{label} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except UnevenRow as error:
        raise UnreadableFile(f"{label}, {error}, or download the file again.") from None


def find_header(file: TextIO, label: str, marks: Collection[str]) -> tuple[Sheet, Header]:
    """A sheet with no rows yet, and its header: the first line to name one of the `marks`."""
    if not (header := read_header(file, marks)):
        raise UnreadableFile(
            f"{label} has no header with a {' or '.join(marks)} column, so it is not one of this provider's "
            "downloads. Download it again as CSV, or leave it out of `files`."
        )
    sheet = Sheet(label, header.separator, list(map(column_name, header.names)))
    if repeated := [name for name in sheet.columns if name and sheet.columns.count(name) > 1]:
        raise sheet.error(header.line, f"two columns are named {repeated[0]}. Delete or rename one.")
    return sheet, header


def whole_rows(file: TextIO, header: Header) -> Iterator[CsvRow]:
    """A bill that lacks one of its rows is wrong, so a ragged row refuses the file."""
    for row in read_rows(file, header):
        if row.is_ragged or row.holds_rows:
            raise UnevenRow(row.line, header)
        yield row


def read_sheet(path: Path, label: str, marks: Collection[str]) -> Sheet:
    with opening(label), path.open(encoding="utf-8-sig") as file:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableFile(f"{label} is larger than {MAX_BYTES // 2**20} MB. Download shorter ranges.")
        sheet, header = find_header(file, label, marks)
        lines, columns = read_columns(file, header)
    tidied = (by_distinct(tidy_all, column) for column in columns)
    return replace(sheet, lines=lines, cells=dict(zip(sheet.columns, tidied, strict=True)))


def tidy_all(cells: list[str | None]) -> list[str | None]:
    """A column of amounts has as many texts as rows, and seldom one to tidy, so it is tried whole first."""
    whole = ",".join(filter(None, cells))
    return cells if tidy(whole) == whole else list(map(tidy, cells))


def tidy(cell: str | None) -> str | None:
    """One spelling of a name, by which the rows of two downloads are matched."""
    return " ".join(unicodedata.normalize("NFC", cell or "").replace("\0", "").split()) or None
