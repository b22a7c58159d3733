"""A log table in SQLite."""

import sqlite3
from collections.abc import Collection, Iterator
from typing import Any

import xxhash

from tieout.connectors.logs.tables import WAIT_SECONDS, Row, Stamp, Table, literal, spellings
from tieout.connectors.sql import quoted
from tieout.schemas.project import Project


class Sqlite(Table):
    def look_up(self, table: str) -> None:
        names = self.connection.execute("select name from sqlite_master where type in ('table', 'view')")
        matches = [
            name for (name,) in names if table.removeprefix("main.") in spellings(name) or table == name
        ]
        if not matches:
            raise self.missing()
        self.name = quoted(matches[0])
        columns = self.connection.execute(
            "select name, type, pk from pragma_table_xinfo(?)", matches[:1]
        ).fetchall()
        self.columns = {name: kind.lower() for name, kind, _ in columns}
        self.primary_key = [name for name, _, is_key in columns if is_key]

    def member(self, column: str, members: list[str] | None) -> str:
        """SQLite keeps JSON as text."""
        name = quoted(column)
        pairs = (
            f"{literal(each)}, json_extract({name}, {literal('$.' + quoted(each))})" for each in members or ()
        )
        value = f"json_object({', '.join(pairs)})" if members else f"json({name})"
        return (
            f"case when typeof({name}) = 'blob' then null "
            f"when substr({name}, 1, 1) in ('{{', '[') and json_valid({name}) then {value} else {name} end"
        )

    def as_json(self, values: dict[str, str]) -> str:
        return f"json_object({', '.join(f'{literal(name)}, {value}' for name, value in values.items())})"

    def stamps(self) -> dict[str, Stamp]:
        self.connection.create_function("checksum", 1, xxhash.xxh32_intdigest, deterministic=True)
        checksum = f"sum(checksum(cast({self.key} || {self.line} as blob)))"
        days = self.connection.execute(f"select {self.day}, count(*), {checksum} from {self.name} group by 1")
        return {day: Stamp(rows, str(checksum)) for day, rows, checksum in days}

    def rows(self, days: Collection[str]) -> Iterator[Row]:
        return map(Row._make, self.connection.execute(self.selection(self.line, days)))


def connect_sqlite(project: Project, address: str) -> Any:
    path = project.root / address.removeprefix("/")
    # DuckDB asks for the rows from a thread of its own.
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", WAIT_SECONDS, uri=True, check_same_thread=False)
    connection.execute("begin")
    return connection
