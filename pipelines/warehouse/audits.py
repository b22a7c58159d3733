"""Checks on the warehouse. Each returns the rows that are wrong, so no rows is a pass."""

from functools import partial
from typing import Any

from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.warehouse.stage import Work
from tieout.schemas.errors import TieoutError
from tieout.schemas.warehouse import GRAINS

SQL = SqlFolder(__file__, "sql/audits")


def offenders(connection: DuckDBPyConnection, name: str) -> list[tuple[Any, ...]]:
    return SQL.run(connection, name).fetchall()


def repeats(connection: DuckDBPyConnection, table: str) -> list[tuple[Any, ...]]:
    """Rows that break a table's grain, among those that this run could have written."""
    columns = ", ".join(f'"{column}"' for column in GRAINS[table].split())
    is_new = "is_among(day, 'target_days') or is_among(day, 'outcome_days')" if '"day"' in columns else "true"
    rows = f"select {columns} from {table} where {is_new}"
    # Comparing hashes is several times quicker, and nearly always enough.
    if not connection.execute(
        f"select 1 from ({rows}) group by hash({columns}) having count(*) > 1"
    ).fetchall():
        return []
    return connection.execute(f"{rows} group by {columns} having count(*) > 1").fetchall()


def require_clean_audits(work: Work) -> None:
    audits = {f"grain of {table}": partial(repeats, table=table) for table in GRAINS if work.has_rows(table)}
    audits |= {name: partial(offenders, name=name) for name in SQL.names()}
    failed = [
        f"the audit {name}, first at ({', '.join(map(str, rows[0]))})"
        for name, audit in audits.items()
        if (rows := audit(work.connection))
    ]
    if failed:
        raise TieoutError(
            f"The new figures failed {' and '.join(failed)}, so they were not published. "
            "This is a fault in tieout; please report it."
        )
