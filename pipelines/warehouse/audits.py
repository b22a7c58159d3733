"""Checks on the warehouse. Each returns the rows that are wrong, so no rows is a pass."""

from typing import Any

from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.warehouse.stage import Work
from tieout.schemas.errors import TieoutError

SQL = SqlFolder(__file__, "sql/audits")


def offenders(connection: DuckDBPyConnection, name: str) -> list[tuple[Any, ...]]:
    return SQL.run(connection, name).fetchall()


def require_clean_audits(work: Work) -> None:
    for name in SQL.names():
        if rows := offenders(work.connection, name):
            raise TieoutError(
                f"The new figures failed the audit {name}, first at ({', '.join(map(str, rows[0]))}), so they were "
                "not published. This is a fault in tieout; please report it."
            )
