"""Bill files too large to hold in Python: CSV, gzipped CSV or Parquet, as a DuckDB view named `sheet`.

DuckDB reads numbers and times as providers write them. Those that a spreadsheet has rewritten are read by
`spellings`, once for each distinct text.
"""

import glob
import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from tieout.connectors.bill_files.sheets import (
    MAX_TITLE_LINES,
    Cells,
    Sheet,
    UnreadableFile,
    column_name,
    find_header,
    opening,
    uneven_line,
)
from tieout.connectors.bill_files.spellings import read_numbers, read_times
from tieout.connectors.sql import SqlFolder

SQL = SqlFolder(__file__)
MAX_HEADER_LENGTH = 2**16
KINDS: dict[str, tuple[str, Callable[[Sheet, Sequence[str]], Mapping[str, object]]]] = {
    "number": ("decimal(38, 18)", read_numbers),
    "count": ("bigint", partial(read_numbers, are_counts=True)),
    "time": ("timestamptz", read_times),
}


@dataclass(frozen=True)
class Layout:
    """The columns to read, by kind. A name matches a header whatever its case, spaces and underscores."""

    required: Sequence[str]  # the header is found by the first
    never_empty: Sequence[str]
    texts: Sequence[str]
    typed: Mapping[str, Sequence[str]]  # for each of KINDS

    @property
    def columns(self) -> list[str]:
        return [*self.texts, *(name for names in self.typed.values() for name in names)]


@contextmanager
def database() -> Iterator[DuckDBPyConnection]:
    with (
        TemporaryDirectory() as folder,
        duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": folder}
        ) as connection,
    ):
        yield SQL.run(connection, "cells")


def records(result: DuckDBPyConnection) -> list[dict[str, Any]]:
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def load(
    connection: DuckDBPyConnection, path: Path, label: str, layout: Layout, script: str, **values: Any
) -> None:
    """Run a script that copies what it needs from `sheet`."""
    with opening(label):
        sheet, header_line = open_cells(connection, path, label, layout)
    respelled: set[str] = set()
    try:
        # Where commas no longer separate the cells, even 1.234 has two readings.
        for kind in layout.typed.keys() - {"time"} if sheet.separator != "," else ():
            respelled.add(respell(connection, sheet, header_line, layout, kind))
        while odd := misspelled(connection, layout, respelled, script, values):
            if odd == "empty":
                raise empty_cell(connection, sheet, header_line, layout)
            respelled.add(respell(connection, sheet, header_line, layout, odd))
    except duckdb.Error as error:
        # DuckDB's own message quotes the line, which may hold an e-mail address.
        if "utf-8" in str(error).partition("Possible")[0].lower():
            raise UnreadableFile(f"{label} is not UTF-8 text. Save it as CSV UTF-8.") from None
        if where := re.search(r"CSV Error on Line: (\d+)", str(error)):
            raise uneven_line(sheet, int(where[1])) from None
        raise damaged(label) from None


def damaged(label: str) -> UnreadableFile:
    return UnreadableFile(f"{label} is damaged, cut short or has a number too large. Download it again.")


def open_cells(connection: DuckDBPyConnection, path: Path, label: str, layout: Layout) -> tuple[Sheet, int]:
    """Make the view `cells`, of text. Returns the header, as a sheet with no rows, and its line."""
    with path.open("rb") as file:
        magic = file.read(4)
    try:
        if magic == b"PAR1":
            sheet, header_line = open_parquet(connection, path, label), 0
        else:
            sheet, header_line = open_csv(connection, path, label, layout, is_gzip=magic[:2] == b"\x1f\x8b")
    except (duckdb.Error, EOFError, zlib.error, gzip.BadGzipFile):
        raise damaged(label) from None
    positions = {name.replace("_", ""): index for index, name in enumerate(sheet.columns, start=1)}
    found = {name: positions.get(column_name(name).replace("_", "")) for name in layout.columns}
    if lacking := [name for name in layout.required if not found[name]]:
        raise UnreadableFile(
            f"{label} has no {lacking[0]} column. Restore it, or leave the file out of `files`."
        )
    cells = ", ".join(f"tidy({f'#{index}' if index else 'null'}) as {name}" for name, index in found.items())
    connection.execute(f"create or replace view cells as select {cells} from file")
    return sheet, header_line


def open_parquet(connection: DuckDBPyConnection, path: Path, label: str) -> Sheet:
    file = connection.read_parquet(glob.escape(str(path)), hive_partitioning=False)
    texts = (
        f"to_json(#{index})::varchar" if kind.id in ("map", "list", "struct") else f"#{index}::varchar"
        for index, kind in enumerate(file.types, start=1)
    )
    file.select(", ".join(texts)).create_view("file")
    return Sheet(label, ",", [column_name(name) for name in file.columns], {})


def open_csv(
    connection: DuckDBPyConnection, path: Path, label: str, layout: Layout, *, is_gzip: bool
) -> tuple[Sheet, int]:
    with (gzip.open if is_gzip else open)(path, "rt", encoding="utf-8-sig") as file:
        lines = list(islice(iter(partial(file.readline, MAX_HEADER_LENGTH), ""), MAX_TITLE_LINES))
    sheet, header_line = find_header(lines, label, layout.required[:1])
    connection.read_csv(
        glob.escape(str(path)),
        auto_detect=False,
        header=False,
        skiprows=header_line,
        columns={f"column{index}": "varchar" for index in range(len(sheet.columns))},
        sep=sheet.separator,
        quotechar='"',
        escapechar='"',
        compression="gzip" if is_gzip else "none",
        hive_partitioning=False,
    ).create_view("file")
    return sheet, header_line


def misspelled(
    connection: DuckDBPyConnection,
    layout: Layout,
    respelled: set[str],
    script: str,
    values: Mapping[str, Any],
) -> str | None:
    """Run the script, unless some kind of cell is not as providers write it."""
    typed = ", ".join(
        f"(select value from respelled_{kind} where text = {name}) as {name}"
        if kind in respelled
        else f"plain_{kind}({name}) as {name}"
        for kind, names in layout.typed.items()
        for name in names
    )
    connection.execute(
        f"create or replace view sheet as select * replace ({typed}) from cells where {is_filled(layout)} "
        f"and ({' and '.join(f'{name} is not null' for name in layout.never_empty)} or error('odd empty cell'))"
    )
    try:
        SQL.run(connection, script, **values)
    except duckdb.InvalidInputException as error:
        if odd := re.match(r"Invalid Input Error: odd (\w+) cell", str(error)):
            return odd[1]
        raise
    return None


def is_filled(layout: Layout) -> str:
    return f"coalesce({', '.join(layout.columns)}) is not null"


def respell(connection: DuckDBPyConnection, sheet: Sheet, header_line: int, layout: Layout, kind: str) -> str:
    sql_type, read = KINDS[kind]
    names = layout.typed[kind]
    rows: dict[int, Cells] = defaultdict(dict)
    for line, name, text in SQL.run(
        connection, "first_cells", columns=names, header_line=header_line
    ).fetchall():
        rows[line][name] = text
    values = read(Sheet(sheet.label, sheet.separator, names, rows), names)
    connection.execute(
        f"create or replace table respelled_{kind} as select unnest($texts::varchar[]) as text, "
        f"unnest($values::varchar[])::{sql_type} as value",
        {"texts": list(values), "values": [str(value) for value in values.values()]},
    )
    return kind


def empty_cell(
    connection: DuckDBPyConnection, sheet: Sheet, header_line: int, layout: Layout
) -> UnreadableFile:
    numbered = connection.sql("select row_number() over () as line, * from cells").filter(is_filled(layout))
    line, name = min(
        (first, name)
        for name in layout.never_empty
        for (first,) in numbered.filter(f"{name} is null").min("line").fetchall()
        if first
    )
    return sheet.error(
        header_line + line,
        f"{name} is empty. Correct the line, delete it if it is a total, or download the file again.",
    )
