"""Checks on the warehouse. Each returns the rows that are wrong, so no rows is a pass."""

from typing import Any

from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.schemas.errors import TieoutError

SQL = SqlFolder(__file__)
AUDITS = ("adds_up", "lines_add_up", "tasks_add_up")


def offenders(connection: DuckDBPyConnection, name: str) -> list[tuple[Any, ...]]:
    return SQL.run(connection, f"audits/{name}").fetchall()


def require_clean_audits(connection: DuckDBPyConnection) -> None:
    for name in AUDITS:
        if rows := offenders(connection, name):
            raise TieoutError(
                f"The new figures failed the audit {name}, first at ({', '.join(map(str, rows[0]))}), so they were "
                "not published. This is a fault in tieout; please report it."
            )
