"""A log table in Postgres."""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import parse_qsl

from tieout.connectors.logs.tables import (
    BATCH_ROWS,
    PROMPT_COLUMNS,
    WAIT_SECONDS,
    Row,
    Stamp,
    Table,
    literal,
    spellings,
)
from tieout.connectors.sql import quoted
from tieout.schemas.project import Project

# LiteLLM's DATABASE_URL is written for Prisma, and libpq refuses these settings of it.
PRISMA_SETTING = re.compile(
    r"(schema|pgbouncer|connection_limit|\w*(pool|socket)_timeout|statement_cache_size)="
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
