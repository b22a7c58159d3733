"""A log that is a table in a database: a cheap stamp for each of its days, and the rows of those asked for.

The config's table name is only ever compared with the catalog's.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.logs.paths import Path, is_tag, readings
from tieout.connectors.outages import Unreachable
from tieout.connectors.sql import quoted
from tieout.schemas.config.logs import LogSource

BATCH_ROWS = 2000
WAIT_SECONDS = 10
PROMPT_COLUMNS = {"messages", "response", "proxy_server_request"}


class Row(NamedTuple):
    day: str
    key: str  # empty if the table has none
    time: str
    line: str  # a JSON object


class Stamp(NamedTuple):
    """It changes when any row of a day does."""

    rows: int
    checksum: str


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def spellings(name: str) -> tuple[str, str]:
    return name, quoted(name)


class Table(ABC):
    """A row's day is that of its time column as the database has it. It only groups rows, and dates no call."""

    name: str  # as SQL
    columns: dict[str, str]  # each one's type
    primary_key: list[str]

    def __init__(self, connection: Any, source: LogSource, time_column: str | None) -> None:
        self.connection, self.source = connection, source
        self.look_up(source.table or "")
        times = [time_column, *self.columns_for("timestamp")]
        times += [name for name, kind in self.columns.items() if kind.startswith(("timestamp", "datetime"))]
        self.time_column = next((name for name in times if name in self.columns), None)
        self.key_columns = self.primary_key or self.columns_for("request_id")[:1]
        key = " || ',' || ".join(f"cast({quoted(name)} as text)" for name in self.key_columns)
        self.key = f"coalesce({key or 'null'}, '')"
        self.time = f"cast({quoted(self.time_column)} as text)" if self.time_column else "cast(null as text)"

    @abstractmethod
    def look_up(self, table: str) -> None: ...

    @abstractmethod
    def member(self, column: str, members: list[str] | None) -> str:
        """SQL for a column's value in a line: all of it, or only these members."""

    @abstractmethod
    def as_json(self, values: dict[str, str]) -> str: ...

    @abstractmethod
    def stamps(self) -> dict[str, Stamp]: ...

    @abstractmethod
    def rows(self, days: Collection[str]) -> Iterator[Row]:
        """A day at a time, in the order of their times."""

    def missing(self) -> Unreachable:
        return Unreachable(f"Cannot read {self.source.place}: there is no such table. Capitals count.")

    def paths_of(self, field: str) -> list[Path]:
        mapped = self.source.fields.get(field)
        choices = [mapped] if mapped else FORMATS[self.source.format].paths.get(field, "").split()
        return [path for choice in choices for path in readings(choice)]

    def columns_for(self, field: str) -> list[str]:
        return [path[0] for path in self.paths_of(field) if len(path) == 1 and path[0] in self.columns]

    def all_columns(self) -> dict[str, str]:
        unused = PROMPT_COLUMNS - set(re.findall(r"\w+", self.source.query or ""))
        return {name: self.member(name, None) for name in self.columns if name not in unused}

    def fetched(self) -> dict[str, str]:
        """SQL for each column that the source uses. The others, prompts among them, stay in the database."""
        source = self.source
        if source.query or source.format == "otel" or FORMATS[source.format].is_wrapped:
            return self.all_columns()
        paths = [
            path for field in {*FORMATS[source.format].paths, *source.fields} for path in self.paths_of(field)
        ]
        paths += [path for given in source.labels.values() for path in readings(given)]
        values = {}
        for name in self.columns:
            if steps := {path[1] if path[1:] else "" for path in paths if path[0] == name}:
                is_part = all(step and not step.isdigit() and not is_tag(step) for step in steps)
                values[name] = self.member(name, sorted(steps) if is_part else None)
        if not values:
            raise Unreachable(
                f"Cannot read {source.place}: it has none of the columns of the format {source.format}. "
                "Check `format`, or map them with `fields`."
            )
        return values

    @property
    def line(self) -> str:
        return self.as_json(self.fetched())

    def sample(self, rows: int) -> list[str]:
        """Its first and last rows, as any format might read them."""
        time = f"logged.{quoted(self.time_column or next(iter(self.columns)))}"
        query = f"select {self.as_json(self.all_columns())} from {self.name} as logged order by {time}"
        lines = self.ask(f"{query} nulls last limit {2 * rows}")
        if len(lines) == 2 * rows:
            lines[rows:] = self.ask(f"{query} desc limit {rows}")
        return [line for (line,) in lines]

    def ask(self, query: str, *values: Any) -> list[Any]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(query, *filter(None, [values]))  # with none, a % in a name is no placeholder
            return list(cursor.fetchall())

    @property
    def day(self) -> str:
        """Of a time as text or a number. Five digits of a Unix time, in any unit, are about a day."""
        digits = f"case when {self.time} like '____-__-__%' then 10 else 5 end"
        return f"coalesce(substr({self.time}, 1, {digits}), '')"

    def selection(self, line: str, days: Collection[str], *, since: str = "true", first: str = "1") -> str:
        order = [f"logged.{quoted(name)}" for name in (self.time_column, *self.primary_key) if name]
        return (
            f"select {self.day}, {self.key}, coalesce({self.time}, ''), {line} from {self.name} as logged "
            f"where {since} and {self.day} in ({', '.join(map(literal, days))}) order by {', '.join([first, *order])}"
        )
