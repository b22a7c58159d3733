"""A log that is a table in Postgres or SQLite: a cheap stamp for each of its days, and the rows of those asked for.

The connection is read-only and sees one moment. The config's table name is only ever compared with the catalog's.
"""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count, islice
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import pyarrow as pa
import xxhash

from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.logs.paths import Path, is_tag, readings
from tieout.connectors.logs.query import Lines, run_query
from tieout.connectors.outages import Unreachable, from_extra, unreachable
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import Project

BATCH_ROWS = 2000
WAIT_SECONDS = 10
PROMPT_COLUMNS = {"messages", "response", "proxy_server_request"}
# LiteLLM's DATABASE_URL is written for Prisma, and libpq refuses these settings of it.
PRISMA_SETTING = re.compile(
    r"(schema|pgbouncer|connection_limit|\w*(pool|socket)_timeout|statement_cache_size)="
)


class Row(NamedTuple):
    day: str
    key: str  # empty if the table has none
    time: str
    line: str  # a JSON object


class Stamp(NamedTuple):
    """It changes when any row of a day does."""

    rows: int
    checksum: str


def numbered(lines: Iterator[str], query: str | None, name: str) -> Iterable[Lines]:
    """Rows in batches, numbered from 1, or else what the query makes of them all."""
    batches = iter(lambda: list(islice(lines, BATCH_ROWS)), [])
    rows = ((first, pa.array(batch, pa.string())) for first, batch in zip(count(1, BATCH_ROWS), batches))
    try:
        return run_query(query, rows, name) if query else rows
    except OSError as error:
        raise Unreachable(f"Cannot read {name}: {error}.") from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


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


class Postgres(Table):
    def look_up(self, table: str) -> None:
        tables = self.ask(
            "select pg_class.oid, nspname, relname, pg_table_is_visible(pg_class.oid), "
            "relkind in ('r', 'p', 'm') and has_table_privilege(pg_class.oid, 'select') "
            "from pg_class join pg_namespace on pg_namespace.oid = relnamespace "
            "where relkind in ('r', 'p', 'm', 'v', 'f') order by 4 desc, 2"
        )
        matches = [
            (oid, f"{quoted(schema)}.{quoted(name)}", has_versions)
            for oid, schema, name, is_visible, has_versions in tables
            for owner in [f"{each}." for each in spellings(schema)] + [""] * is_visible
            if table in (owner + each for each in spellings(name))
        ]
        if not matches:
            raise self.missing()
        oid, self.name, self.has_versions = matches[0]
        columns = self.ask(
            "select attname, format_type(atttypid, null), has_column_privilege(attrelid, attnum, 'select'), "
            "exists (select from pg_index where indrelid = attrelid and indisprimary and attnum = any(indkey)) "
            "from pg_attribute where attrelid = %s and attnum > 0 and not attisdropped order by attnum",
            oid,
        )
        self.columns = {
            name: kind for name, kind, is_open, _ in columns if is_open or name not in PROMPT_COLUMNS
        }
        self.primary_key = [name for name, _, is_open, is_key in columns if is_key and is_open]

    def member(self, column: str, members: list[str] | None) -> str:
        if members is None or self.columns[column] not in ("json", "jsonb"):
            return quoted(column)
        pairs = (f"{literal(name)}, {quoted(column)} -> {literal(name)}" for name in members)
        return f"json_build_object({', '.join(pairs)})"

    @property
    def has_clock(self) -> bool:
        return self.columns.get(self.time_column or "", "").startswith(("timestamp", "date"))

    @property
    def day(self) -> str:
        return (
            f"coalesce({quoted(self.time_column or '')}::date::text, '')" if self.has_clock else super().day
        )

    def as_json(self, values: dict[str, str]) -> str:
        columns = ", ".join(f"{value} as {quoted(name)}" for name, value in values.items())
        return f"(select row_to_json(tieout_row.*)::text from (select {columns}) as tieout_row)"

    def stamps(self) -> dict[str, Stamp]:
        # xmin is the transaction that wrote a row, and costs far less than a hash of it. Views have none.
        version = "xmin::text" if self.has_versions else f"{self.key} || {self.line}"
        days = self.ask(
            f"select {self.day}, count(*), sum(hashtextextended({version}, 0)) from {self.name} group by 1"
        )
        return {day: Stamp(rows, str(checksum)) for day, rows, checksum in days}

    def rows(self, days: Collection[str]) -> Iterator[Row]:
        if self.has_clock:  # so that an index on it serves
            time = f"logged.{quoted(self.time_column or '')}"
            since = f"{time} >= {literal(min(days))}" if min(days)[:1].isdigit() else "true"
            query = self.selection(self.line, days, since=since, first=time)
        else:
            query = self.selection(self.line, days)
        with self.connection.cursor("tieout") as cursor:
            cursor.itersize = BATCH_ROWS
            cursor.execute(query)
            yield from map(Row._make, cursor)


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


@contextmanager
def open_table(project: Project, source: LogSource, time_column: str | None = None) -> Iterator[Table]:
    """Whatever the database raises, here or while its rows are read, comes out as Unreachable."""
    url = os.environ.get(source.url_env or "", "").strip()
    scheme, _, rest = url.partition("://")
    if FORMATS[source.format].has_context:
        raise Unreachable(
            f"Cannot read {source.place}: a line of {source.format} means nothing outside its file."
        )
    if not url:
        raise Unreachable(f"Cannot read {source.place}: the variable {source.url_env} is not set.")
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        driver, connect, kind = from_extra("psycopg2", "postgres", source.place), connect_postgres, Postgres
    elif scheme == "sqlite" and rest.startswith("/"):
        driver, connect, kind = sqlite3, connect_sqlite, Sqlite  # type: ignore[assignment]
    else:
        raise Unreachable(
            f"Cannot read {source.place}: {source.url_env} has to begin with postgresql:// or sqlite:///."
        )
    try:
        with closing(connect(project, rest)) as connection:
            yield kind(connection, source, time_column)
    except (driver.Error, UnicodeError) as error:
        raise unreachable(source.place, error) from None


def connect_postgres(_: Project, address: str) -> Any:
    import psycopg2

    address, _mark, query = address.partition("?")
    settings = query.split("&") if query else []
    kept = "&".join(
        [f"connect_timeout={WAIT_SECONDS}", *(each for each in settings if not PRISMA_SETTING.match(each))]
    )
    connection = psycopg2.connect(
        f"postgresql://{address}?{kept}",
        client_encoding="utf8",
        fallback_application_name="tieout",
        keepalives_idle=WAIT_SECONDS,
        keepalives_interval=WAIT_SECONDS,
        keepalives_count=3,
    )
    connection.set_session(isolation_level="repeatable read", readonly=True)
    # Each holds for this transaction alone, so a pooler's other clients never see it.
    local = {"timezone": "UTC", "datestyle": "ISO", "standard_conforming_strings": "on", "jit": "off"}
    local["lock_timeout"] = f"{WAIT_SECONDS}s"
    if schema := dict(parse_qsl(query)).get("schema"):
        local["search_path"] = quoted(schema)
    with connection.cursor() as cursor:
        cursor.executemany("select set_config(%s, %s, true)", list(local.items()))
    return connection


def connect_sqlite(project: Project, address: str) -> Any:
    path = project.root / address.removeprefix("/")
    # DuckDB asks for the rows from a thread of its own.
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", WAIT_SECONDS, uri=True, check_same_thread=False)
    connection.execute("begin")
    return connection
