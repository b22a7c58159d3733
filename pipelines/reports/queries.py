"""Read-only connections to the warehouse, and the queries in `sql/`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb
from duckdb import DuckDBPyConnection

from tieout.connectors.sql import MEMORY_LIMIT, SqlFolder
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project

SQL = SqlFolder(__file__)
BATCH_ROWS = 10_000

Record = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    values: Iterable[Sequence[Any]]

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        """From one or more records with the same keys."""
        return cls(list(records[0]), [list(record.values()) for record in records])

    def records(self) -> Iterator[Record]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.values)


@contextmanager
def open_warehouse(project: Project, folder: Path | None = None) -> Iterator[DuckDBPyConnection]:
    """A connection in UTC that cannot change the warehouse, or reach the network or any file outside `folder`."""
    try:
        project.warehouse.stat()
        connection = duckdb.connect(
            project.warehouse,
            read_only=True,
            config={"autoinstall_known_extensions": False, "python_enable_replacements": False},
        )
    except FileNotFoundError:
        raise ConfigError(f"There is no warehouse at {project.warehouse} yet. Run `tieout run`.") from None
    except duckdb.Error as error:
        raise TieoutError(
            f"Cannot open the warehouse: {error} If it is damaged, `tieout run` builds it again."
        ) from None
    with connection:
        if folder:
            connection.execute("set allowed_directories = ?", [[str(folder)]])
            # Work that writes files can be large, and spills there.
            connection.execute("set temp_directory = ?", [str(folder / "spill")])
            connection.execute("set memory_limit = ?", [MEMORY_LIMIT])
        connection.execute(
            "set TimeZone = 'UTC'; set enable_progress_bar = false; set enable_external_access = false"
        )
        yield connection


def query(warehouse: DuckDBPyConnection, name: str, **values: Any) -> Rows:
    result = SQL.run(warehouse, name, **values)
    return Rows(column_names(result), result.fetchall())


def records(
    warehouse: DuckDBPyConnection, name: str, selection: object = None, /, **values: Any
) -> list[Record]:
    """A query's rows, by column name. It can bind the fields of a `Selection`, as well as the values."""
    return SQL.records(warehouse, name, **(vars(selection) if selection else {}), **values)


def stream(warehouse: DuckDBPyConnection, sql: str) -> Rows:
    """The rows of a person's own query, fetched as they are used."""
    result = warehouse.execute(sql)
    batches = iter(lambda: result.fetchmany(BATCH_ROWS), [])
    return Rows(column_names(result), (row for batch in batches for row in batch))


def column_names(result: DuckDBPyConnection) -> list[str]:
    """A repeated name gets a suffix, so that no column is lost as a JSON key."""
    names: list[str] = []
    for name, *_ in result.description:
        while name in names:
            name += "_1"
        names.append(name)
    return names


def grouped(rows: Iterable[Record], key: str) -> dict[str, list[Record]]:
    found = defaultdict(list)
    for row in rows:
        found[row[key]].append(row)
    return found
