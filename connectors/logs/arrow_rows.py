"""The rows of a Parquet file, as the JSON Lines that they stand for."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder, quoted

SQL = SqlFolder(__file__)
PARQUET_MARK = b"PAR1"  # at both ends of the file
BATCH_ROWS = 8192


@cache
def sealed_database() -> DuckDBPyConnection:
    """It reaches no file, address or Python object, and spills nothing to disk. Work on a cursor of it."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
        "threads": 1,  # so that the same records give the same rows in the same order
    }
    database = duckdb.connect(config=settings)
    SQL.run(database, "sealed")
    return database


def row_lines(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """The lines of each batch. Text that holds a JSON object or array becomes that object or array."""
    with sealed_database().cursor() as connection:
        for batch in batches:
            try:
                rows = connection.from_arrow(batch)
                cells = ", ".join(map(cell, rows.columns, map(str, rows.types)))
                lines = rows.select(f"to_json(struct_pack({cells})) || chr(10)").fetchall()
            except duckdb.Error as error:  # its message may quote a cell
                raise OSError(f"its rows cannot be turned into JSON ({type(error).__name__})") from None
            yield "".join(line for (line,) in lines).encode()


def cell(name: str, kind: str) -> str:
    column = quoted(name)
    if kind in ("VARCHAR", "BLOB"):
        return f"{column} := cell_json({column if kind == 'VARCHAR' else f'try(decode({column}))'})"
    is_whole_number = kind.startswith("DECIMAL") and kind.endswith(",0)")
    return f"{column} := {column}{'::hugeint' * is_whole_number}"


def parquet_batches(content: bytes) -> Iterator[pa.RecordBatch]:
    try:
        yield from pq.ParquetFile(pa.BufferReader(content)).iter_batches(BATCH_ROWS, use_threads=False)
    except (pa.ArrowException, OSError, ValueError):
        raise OSError("it is damaged, or is not Parquet") from None
