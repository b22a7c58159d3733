"""A bill in CSV as text cells under their column names, with errors that name the file and the line."""

import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import TextIO

from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.csv_rows import CsvRow, Header, UnevenRow, column_name, read_header, read_rows
from tieout.connectors.outages import Unreachable
from tieout.connectors.places import find_files, kept_on_disk
from tieout.schemas.config.section import is_url
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import File, Project

MAX_BYTES = 64 * 2**20

Cells = dict[str, str | None]


class UnreadableFile(TieoutError):
    """The message names the file, the line where there is one, and the fix."""


@dataclass(frozen=True)
class Sheet:
    label: str
    separator: str
    columns: Sequence[str]
    rows: dict[int, Cells]  # by line number

    def has(self, column: str, *, otherwise: str) -> bool:
        """Whether this is the kind of download that has `column`, or the kind that has the other."""
        if column not in self.columns and otherwise not in self.columns:
            raise UnreadableFile(
                f"{self.label} has neither {column} nor {otherwise} among its columns. "
                "Restore the header, or leave the file out of `files`."
            )
        return column in self.columns

    def only(self, *columns: str) -> Iterator[tuple[int, Cells]]:
        """Each line with just these columns, which leaves the personal ones behind."""
        for line, cells in self.rows.items():
            yield line, {name: cells[name] for name in columns if name in cells}

    def error(self, line: int, problem: str) -> UnreadableFile:
        return UnreadableFile(f"{self.label}, line {line}: {problem}")

    @contextmanager
    def blaming(self, line: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(
                line, f"{error}. Correct the line, delete it if it is a total, or download the file again."
            ) from None


def required(cells: Cells, column: str) -> str:
    if not (text := cells.get(column)):
        raise ValueError(f"{column} is empty")
    return text


class BillFiles(Connector):
    """A provider's `files`, by their labels."""

    def __init__(self, name: str, project: Project, now: datetime) -> None:
        self.provider = project.config.providers[name]
        self.name, self.project, self.now = name, project, now
        self.files: dict[str, Path] = {}
        if not any(
            map(is_url, self.provider.files)
        ):  # a bucket is not asked until the pull, and fails only that
            self.find()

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
            found = self.find()
            paths = kept_on_disk(found, self.project.data_dir / "downloads" / self.name)
            self.files = dict(zip(map(self.project.label, found), paths, strict=True))
            yield from self.bills(days)
        except (UnreadableFile, Unreachable) as error:  # any day might be in that file
            yield from (NoBill(day, str(error), is_failure=True) for day in days)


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
    sheet = Sheet(label, header.separator, list(map(column_name, header.names)), {})
    if repeated := [name for name in sheet.columns if name and sheet.columns.count(name) > 1]:
        raise sheet.error(header.line, f"two columns are named {repeated[0]}. Delete or rename one.")
    return sheet, header


def whole_rows(file: TextIO, header: Header) -> Iterator[CsvRow]:
    """A bill that lacks one of its rows is wrong, so a ragged row refuses the file."""
    for row in read_rows(file, header):
        if row.is_ragged:
            raise UnevenRow(row.line, header)
        yield row


def read_sheet(path: Path, label: str, marks: Collection[str]) -> Sheet:
    with opening(label), path.open(encoding="utf-8-sig") as file:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableFile(f"{label} is larger than {MAX_BYTES // 2**20} MB. Download shorter ranges.")
        sheet, header = find_header(file, label, marks)
        tidy_once = cache(tidy)
        for row in whole_rows(file, header):
            if row.cells:
                sheet.rows[row.line] = dict(zip(sheet.columns, map(tidy_once, row.cells), strict=True))
    return sheet


def tidy(cell: str | None) -> str | None:
    """One spelling of a name, by which the rows of two downloads are matched."""
    return " ".join(unicodedata.normalize("NFC", cell or "").replace("\0", "").split()) or None
