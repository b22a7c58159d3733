"""Running the project's SQL files. Values are always bound, never spliced into the text."""

from functools import cache
from importlib import resources
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection


@cache
def sql_file(package: str, name: str) -> str:
    return resources.files(package).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


def execute(connection: DuckDBPyConnection, script: str, **values: Any) -> DuckDBPyConnection:
    """Run each statement with the `$values` that it names. The last one's rows are ready to fetch."""
    for statement in connection.extract_statements(script):
        try:
            connection.execute(statement, {name: values[name] for name in statement.named_parameters})
        except duckdb.Error as error:
            error.add_note(f"In: {statement.query.strip()[:200]}")
            raise
    return connection
