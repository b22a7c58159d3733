"""How any CSV file is read, whether it is a bill or a log, and however a spreadsheet saved it.

- The header is the first line with two names or more. Lines above it are titles.
- Cells are separated by whichever of SEPARATORS the header has most of, and trimmed. Any of BLANKS is no value.
- A row with no values is blank. A row is ragged if it has fewer cells than the header, or a value beyond them.
- A row of several lines that would each be a whole row without its quotes is rows between two stray quotes.
"""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import compress
from typing import Any, NamedTuple, TextIO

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
    holds_rows: bool  # two stray quotes have made one of several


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
    """Every row below the header."""
    for line, height, texts in split_rows(file, header):
        cells, is_ragged = fitted(values_of(texts, blanks), len(header.names))
        yield CsvRow(line, height, cells, is_ragged, height > 1 and holds_rows(texts, header))


def holds_rows(texts: list[str], header: Header) -> bool:
    texts = [text.replace("\r", "\n") for text in texts]
    # A cell of one line was quoted on purpose, and its separators are text.
    unquoted = (text if "\n" in text else text.replace(header.separator, " ") for text in texts)
    lines = header.separator.join(unquoted).split("\n")
    rows = [fitted(values_of(line.split(header.separator)), len(header.names)) for line in lines]
    return sum(bool(cells) for cells, _ in rows) > 1 and not any(is_ragged for _, is_ragged in rows)


def split_rows(file: TextIO, header: Header) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's line, height and texts. A stray quote raises, because no row after it can be trusted."""
    reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
    first = line = header.line + 1
    try:
        for texts in reader:
            next_line = first + reader.line_num
            yield line, next_line - line, texts
            line = next_line
    except csv.Error:
        raise UnevenRow(line, header) from None


def values_of(texts: Iterable[str], blanks: Collection[str] = BLANKS) -> list[str | None]:
    return [None if text in blanks else text for text in map(str.strip, texts)]


def fitted(cells: list[str | None], width: int) -> tuple[list[str | None], bool]:
    """A row's cells, and whether it is ragged."""
    fits, is_filled = len(cells) >= width and not any(cells[width:]), any(cells)
    return cells[:width] if fits and is_filled else [], is_filled and not fits


def read_columns(file: TextIO, header: Header) -> tuple[list[int], list[list[str | None]]]:
    """The lines of the rows that are not blank, and their cells by column. A ragged row raises."""
    width = len(header.names)
    lines: list[int] = []
    texts: list[str] = []
    shared = dict[str, str]().setdefault  # a text that repeats is held once
    for line, height, row in split_rows(file, header):
        if height > 1 and holds_rows(row, header):
            raise UnevenRow(line, header)
        if len(row) != width:
            if fitted(values_of(row), width)[1]:
                raise UnevenRow(line, header)
            row = (row + [""] * width)[:width]
        lines.append(line)
        texts += map(shared, row, row)
    columns = [by_distinct(values_of, texts[index::width]) for index in range(width)]
    if any(map(all, columns)):
        return lines, columns
    filled = list(map(any, zip(*columns, strict=True)))
    return list(compress(lines, filled)), [list(compress(column, filled)) for column in columns]


def by_distinct(rewrite: Callable[[list[Any]], list[Any]], texts: list[Any]) -> list[Any]:
    """A column rewritten, with the work done once for each distinct text."""
    distinct = list(set(texts))
    if (rewritten := rewrite(distinct)) == distinct:
        return texts
    return list(map(dict(zip(distinct, rewritten, strict=True)).__getitem__, texts))
