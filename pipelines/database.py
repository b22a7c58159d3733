"""DuckDB connections, and the SQL files that run on them."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from tieout.connectors.sql import execute, sql_file

MEMORY_LIMIT = "1GB"  # past this, DuckDB spills to the scratch folder


def read_sql(name: str) -> str:
    return sql_file("tieout.pipelines", name)


def sql_names(folder: str) -> list[str]:
    files = resources.files("tieout.pipelines").joinpath("sql", folder).iterdir()
    return sorted(f"{folder}/{file.name.removesuffix('.sql')}" for file in files)


def run_sql(connection: DuckDBPyConnection, name: str, **values: Any) -> DuckDBPyConnection:
    return execute(connection, read_sql(name), **values)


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
        run_sql(connection, "macros")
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
