"""How any CSV file is read, whether it is a bill or a log, and however a spreadsheet saved it.

- The header is the first line with two names or more. Lines above it are titles.
- Cells are separated by whichever of SEPARATORS the header has most of, and trimmed. Any of BLANKS is no value.
- A row with no values is blank. A row is ragged if it has fewer cells than the header, or a value beyond them.
"""

import csv
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple, TextIO

SEPARATORS = ",;\t|"
BLANKS = frozenset({"", "--", "NULL", "null"})
MAX_TITLE_LINES = 1000
MAX_HEADER_LENGTH = 2**17  # the csv module's limit for one cell
MAX_COLUMNS = 2000


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]  # as written


class CsvRow(NamedTuple):
    line: int
    height: int  # in lines, because a quoted cell may have several
    cells: list[str | None]  # none if the row is blank or ragged
    is_ragged: bool


class UnevenRow(Exception):
    """The message never quotes the row, which may hold personal data."""

    def __init__(self, line: int, header: Header) -> None:
        super().__init__(
            f"line {line}: the line does not split into the header's {len(header.names)} columns. "
            "Look for a stray quote or separator, a line cut short, or a cell of over 128 KB"
        )


def column_name(name: str) -> str:
    """Our name for a column: `Task ID` is `task_id`."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def bare_name(name: str) -> str:
    """What `Billed Cost`, `billed_cost` and `BilledCost` have in common."""
    return column_name(name).replace("_", "")


def read_header(file: TextIO, marks: Collection[str] = ()) -> Header | None:
    """Read up to the header. It must name one of the `marks`; with none to go by, it must not be a # comment."""
    wanted = set(map(bare_name, marks))
    for line in range(1, MAX_TITLE_LINES + 1):
        text = file.readline(MAX_HEADER_LENGTH)
        separator = max(SEPARATORS, key=text.count)
        names = [name.strip() for name in next(csv.reader([text], delimiter=separator))]
        is_marked = wanted.intersection(map(bare_name, names)) if marks else not text.startswith("#")
        if is_marked and sum(map(bool, names)) > 1 and len(names) <= MAX_COLUMNS:
            return Header(line, separator, names)
    return None


def read_rows(file: TextIO, header: Header, blanks: Collection[str] = BLANKS) -> Iterator[CsvRow]:
    """Every row below the header. A stray quote raises, because no row after it can be trusted."""
    reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
    width, line = len(header.names), header.line + 1
    try:
        for texts in reader:
            cells = [None if text in blanks else text for text in map(str.strip, texts)]
            fits = len(cells) >= width and not any(cells[width:])
            is_filled, next_line = any(cells), header.line + reader.line_num + 1
            yield CsvRow(
                line, next_line - line, cells[:width] if fits and is_filled else [], is_filled and not fits
            )
            line = next_line
    except csv.Error:
        raise UnevenRow(line, header) from None
