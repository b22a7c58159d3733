"""Running the project's SQL files. Values are always bound, never spliced into the text."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

MEMORY_LIMIT = "900MB"  # past this, DuckDB spills to a scratch folder

read_once = cache(Path.read_text)
parse_once = lru_cache(1024)(duckdb.extract_statements)


class SqlFolder:
    """The SQL files in a folder beside a module, each known by its name without `.sql`."""

    def __init__(self, module_file: str, folder: str = "sql") -> None:
        self.path = Path(module_file).parent / folder

    def names(self) -> list[str]:
        return sorted(file.stem for file in self.path.glob("*.sql"))

    def text(self, name: str) -> str:
        return read_once(self.path / f"{name}.sql", encoding="utf-8")

    def run(self, connection: DuckDBPyConnection, name: str, /, **values: Any) -> DuckDBPyConnection:
        return execute(connection, self.text(name), **values)

    def records(self, connection: DuckDBPyConnection, name: str, /, **values: Any) -> list[dict[str, Any]]:
        """The file's rows, each by the names of its columns."""
        result = self.run(connection, name, **values)
        columns = [column for column, *_ in result.description]
        return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def execute(connection: DuckDBPyConnection, script: str, /, **values: Any) -> DuckDBPyConnection:
    """Run each statement with the `$values` that it names. The last one's rows are ready to fetch."""
    for statement in parse_once(script):
        try:
            connection.execute(statement, {name: values[name] for name in statement.named_parameters})
        except duckdb.Error as error:
            error.add_note(f"In: {statement.query.strip()[:200]}")
            raise
    return connection
