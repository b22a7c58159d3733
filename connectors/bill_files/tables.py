"""Bill files too large to hold in Python: CSV, gzipped CSV or Parquet, as a DuckDB view named `sheet`.

DuckDB scans a file as providers write it. One that it refuses, or that has a cell of several lines, goes through
`csv_rows`, which decides what any CSV means. Numbers and times that a spreadsheet has rewritten are read by
`spellings`, once for each distinct text.
"""

import csv
import glob
import gzip
import io
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tieout.connectors.bill_files.sheets import (
    GZIP,
    PARQUET,
    Cells,
    Sheet,
    UnreadableFile,
    find_header,
    opening,
    whole_rows,
)
from tieout.connectors.bill_files.spellings import read_numbers, read_times
from tieout.connectors.csv_rows import BLANKS, Header, bare_name, column_name
from tieout.connectors.sql import SqlFolder

SQL = SqlFolder(__file__)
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
        yield SQL.run(connection, "cells", blanks=sorted(BLANKS))


def load(
    connection: DuckDBPyConnection, path: Path, label: str, layout: Layout, script: str, **values: Any
) -> None:
    """Run a script that copies what it needs from `sheet`."""

    def scan(sheet: Sheet, file: DuckDBPyRelation) -> None:
        name_cells(connection, sheet, file, layout)
        # Where commas no longer separate the cells, even 1.234 has two readings.
        kinds = layout.typed.keys() - {"time"} if sheet.separator != "," else ()
        respelled = {respell(connection, sheet, layout, kind) for kind in kinds}
        while odd := misspelled(connection, layout, respelled, script, values):
            if odd == "empty":
                raise empty_cell(connection, sheet, layout)
            respelled.add(respell(connection, sheet, layout, odd))

    with opening(label), path.open("rb") as raw:
        magic = raw.peek(4)[:4]
        is_gzip = magic.startswith(GZIP)
        try:
            if magic == PARQUET:
                return scan(*open_parquet(connection, path, label))
            with io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if is_gzip else raw, "utf-8-sig") as text:
                sheet, header = find_header(text, label, layout.required[:1])
                # DuckDB counts rows and not lines, so a fault is reported only from the copy.
                with suppress(duckdb.Error, UnreadableFile):
                    return scan(
                        sheet, one_line_rows(open_csv(connection, path, header, header.line, is_gzip))
                    )
                with even_copy(text, header) as copy:
                    return scan(sheet, open_csv(connection, copy, header))
        except (duckdb.Error, EOFError, zlib.error, gzip.BadGzipFile):
            # DuckDB's own message quotes the line, which may hold an e-mail address.
            raise UnreadableFile(
                f"{label} is damaged, cut short or has a number too large. Download it again."
            ) from None


def name_cells(connection: DuckDBPyConnection, sheet: Sheet, file: DuckDBPyRelation, layout: Layout) -> None:
    """Make the view `cells`: the layout's columns, as text."""
    positions = {bare_name(name): f"#{index}" for index, name in enumerate(sheet.columns, start=1)}
    if lacking := [name for name in layout.required if bare_name(name) not in positions]:
        raise UnreadableFile(
            f"{sheet.label} has no {lacking[0]} column. Restore it, or leave the file out of `files`."
        )
    cells = (f"tidy({positions.get(bare_name(name), 'null')}) as {name}" for name in layout.columns)
    file.create_view("file")
    connection.execute(f"create or replace view cells as select {', '.join(cells)} from file")


def open_parquet(connection: DuckDBPyConnection, path: Path, label: str) -> tuple[Sheet, DuckDBPyRelation]:
    file = connection.read_parquet(glob.escape(str(path)), hive_partitioning=False)
    texts = (
        f"to_json(#{index})::varchar" if kind.id in ("map", "list", "struct") else f"#{index}::varchar"
        for index, kind in enumerate(file.types, start=1)
    )
    return Sheet(label, ",", list(map(column_name, file.columns))), file.select(", ".join(texts))


def open_csv(
    connection: DuckDBPyConnection, path: Path, header: Header, skip: int = 0, is_gzip: bool = False
) -> DuckDBPyRelation:
    return connection.read_csv(
        glob.escape(str(path)),
        auto_detect=False,
        header=False,
        skiprows=skip,
        columns={f"column{index}": "varchar" for index in range(len(header.names))},
        sep=header.separator,
        quotechar='"',
        escapechar='"',
        compression="gzip" if is_gzip else "none",
        hive_partitioning=False,
    )


def one_line_rows(file: DuckDBPyRelation) -> DuckDBPyRelation:
    """A cell of several lines stops the scan, since it may be rows between two stray quotes."""
    text = f"concat({', '.join(file.columns)})"
    return file.filter(
        f"if(contains({text}, chr(10)) or contains({text}, chr(13)), error('tall cell'), true)"
    )


@contextmanager
def even_copy(text: TextIO, header: Header) -> Iterator[Path]:
    """The rows alone, padded with empty ones so that each row's number is its line in the file."""
    empty = [None] * len(header.names)
    with TemporaryDirectory() as folder:
        copy = Path(folder, "rows.csv")
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=header.separator, lineterminator="\n")
            writer.writerows([empty] * header.line)
            for row in whole_rows(text, header):
                writer.writerows([row.cells or empty, *[empty] * (row.height - 1)])
        yield copy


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


def respell(connection: DuckDBPyConnection, sheet: Sheet, layout: Layout, kind: str) -> str:
    sql_type, read = KINDS[kind]
    names = layout.typed[kind]
    rows: dict[int, Cells] = defaultdict(dict)
    for line, name, text in SQL.run(connection, "first_cells", columns=names).fetchall():
        rows[line][name] = text
    cells = {name: [row.get(name) for row in rows.values()] for name in names}
    values = read(Sheet(sheet.label, sheet.separator, names, list(rows), cells), names)
    connection.execute(
        f"create or replace table respelled_{kind} as select unnest($texts::varchar[]) as text, "
        f"unnest($values::varchar[])::{sql_type} as value",
        {"texts": list(values), "values": [str(value) for value in values.values()]},
    )
    return kind


def empty_cell(connection: DuckDBPyConnection, sheet: Sheet, layout: Layout) -> UnreadableFile:
    numbered = connection.sql("select row_number() over () as line, * from cells").filter(is_filled(layout))
    line, name = min(
        (first, name)
        for name in layout.never_empty
        for (first,) in numbered.filter(f"{name} is null").min("line").fetchall()
        if first
    )
    return sheet.error(
        line, f"{name} is empty. Correct the line, delete it if it is a total, or download the file again."
    )
