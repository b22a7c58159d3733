"""The DuckDB connections that the store and the warehouse do their work on."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
from duckdb import ConstantExpression, DuckDBPyConnection

from tieout.connectors.sql import MEMORY_LIMIT, SqlFolder
from tieout.schemas.errors import TieoutError
from tieout.schemas.table import Table, sql_types


@contextmanager
def working_connection(scratch: Path, database: Path | None = None) -> Iterator[DuckDBPyConnection]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "preserve_insertion_order": False,
        "memory_limit": MEMORY_LIMIT,
        "fsync_mode": "none",  # a draft is synced once, when it is done
        "temp_directory": str(scratch / "spill"),
        # The oldest format in which a stray write-ahead log cannot be replayed into a new file.
        "storage_compatibility_version": "v1.4.0",
    }
    with duckdb.connect(database or ":memory:", config=settings) as connection:
        SqlFolder(__file__).run(connection, "macros")
        yield connection


def own_session(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    """A connection with temporary objects of its own. It is far quicker to open than another database."""
    return SqlFolder(__file__).run(connection.cursor(), "macros")


def view_parquet(
    connection: DuckDBPyConnection, name: str, files: Sequence[Path], table: type[Table]
) -> None:
    """A temporary view of these files, with the table's columns and types whichever version wrote them."""
    required = [column for column, declared in table.to_schema().columns.items() if not declared.nullable]
    for file in files:
        present = pq.read_schema(file).names
        if lacking := [column for column in required if column not in present]:
            raise TieoutError(f"{file} lacks the column {lacking[0]}, which every row must have.")
    if not files:
        nothing = ", ".join(f'null::{kind} as "{column}"' for column, kind in sql_types(table).items())
        connection.execute(f"create or replace temp view {name} as select {nothing} limit 0")
        return
    # Given the columns, DuckDB opens no file until it reads it.
    columns = ", ".join(
        f"'{column}': {{name: '{column}', type: {ConstantExpression(kind)}, default_value: null}}"
        for column, kind in sql_types(table).items()
    )
    paths = ConstantExpression([escape_glob(file) for file in files])
    connection.execute(
        f"create or replace temp view {name} with (defer_binding) as "
        f"from read_parquet({paths}, schema = map {{{columns}}}, hive_partitioning = false)"
    )


def escape_glob(path: Path) -> str:
    """DuckDB reads every path as a pattern."""
    return glob.escape(str(path))
