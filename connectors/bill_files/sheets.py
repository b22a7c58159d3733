"""A CSV file as text cells under their column names, however a spreadsheet saved it."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project

MAX_BYTES = 64 * 2**20
MAX_COLUMNS = 500
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
BLANKS = ("", "--")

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


def find_files(name: str, project: Project) -> dict[str, Path]:
    """A provider's files, by their labels."""
    patterns = project.config.providers[name].files
    if files := {project.label(path): path for path in project.find_files(patterns)}:
        return files
    raise ConfigError(
        f"providers.{name}.files: nothing matches {', '.join(patterns)}. Paths are relative to {project.root}."
    )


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


def find_header(lines: Sequence[str], label: str, marks: Collection[str]) -> tuple[Sheet, int]:
    """A sheet with no rows yet, and its header's line: the first to name one of the `marks`."""
    bare_marks = {column_name(mark).replace("_", "") for mark in marks}
    for line, header in enumerate(lines[:MAX_TITLE_LINES], start=1):
        separator = max(SEPARATORS, key=header.count)
        columns = [column_name(cell) for cell in header.split(separator, MAX_COLUMNS)]
        if 1 < len(columns) <= MAX_COLUMNS and any(name.replace("_", "") in bare_marks for name in columns):
            sheet = Sheet(label, separator, columns, {})
            if repeated := [name for name in columns if name and columns.count(name) > 1]:
                raise sheet.error(line, f"two columns are named {repeated[0]}. Delete or rename one.")
            return sheet, line
    raise UnreadableFile(
        f"{label} has no header with a {' or '.join(marks)} column, so it is not one of this provider's "
        "downloads. Download it again as CSV, or leave it out of `files`."
    )


def read_sheet(path: Path, label: str, marks: Collection[str]) -> Sheet:
    with opening(label):
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableFile(f"{label} is larger than {MAX_BYTES // 2**20} MB. Download shorter ranges.")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    sheet, line = find_header(lines, label, marks)
    for record in split_records(sheet, lines[line:], line):
        line += 1
        cells = [tidy(cell or "") for cell in record]
        if any(cells):
            sheet.rows[line] = dict(zip(sheet.columns, cells, strict=True))
        line += sum(cell.count("\n") for cell in record if cell)
    return sheet


def split_records(sheet: Sheet, lines: Sequence[str], header_line: int) -> list[tuple[str | None, ...]]:
    """DuckDB reads a copy in which blank lines are empty records, so that line numbers hold."""
    empty_record = sheet.separator * (len(sheet.columns) - 1)
    body = "".join(f"{line if line.strip(SEPARATORS + ' ') else empty_record}\n" for line in lines)
    with (
        TemporaryDirectory() as folder,
        duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection,
    ):
        copy = Path(folder, "records.csv")
        copy.write_text(body, encoding="utf-8", newline="")
        columns = {f"column{index}": "varchar" for index in range(len(sheet.columns))}
        try:
            return connection.read_csv(
                copy,
                auto_detect=False,
                header=False,
                columns=columns,
                sep=sheet.separator,
                quotechar='"',
                escapechar='"',
            ).fetchall()
        except duckdb.Error as error:
            # DuckDB's own message quotes the line, which may hold an e-mail address.
            where = re.search(r"Line: (\d+)", str(error))
            raise uneven_line(sheet, header_line + (int(where[1]) if where else 1)) from None


def uneven_line(sheet: Sheet, line: int) -> UnreadableFile:
    return sheet.error(
        line,
        f"the line does not split into the header's {len(sheet.columns)} columns. Look for a stray "
        "quote, separator, space or line ending, or download the file again.",
    )


def column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def tidy(cell: str) -> str | None:
    text = " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())
    return None if text in BLANKS else text
