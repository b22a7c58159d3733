"""The DuckDB connections that the store and the warehouse do their work on."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder

MEMORY_LIMIT = "1GB"  # past this, DuckDB spills to the scratch folder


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


def view_parquet(
    connection: DuckDBPyConnection, name: str, files: Sequence[Path], types: dict[str, str]
) -> None:
    """A temporary view of these files, which is empty if there are none."""
    if files:
        rows = connection.read_parquet([escape_glob(file) for file in files], hive_partitioning=False)
    else:
        nulls = ", ".join(f'null::{kind} as "{column}"' for column, kind in types.items())
        rows = connection.sql(f"select {nulls} limit 0")
    connection.register(name, rows)


def escape_glob(path: Path) -> str:
    """DuckDB reads every path as a pattern."""
    return glob.escape(str(path))
