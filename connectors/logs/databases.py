"""Opening a source's table. The connection is read-only and sees one moment."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count, islice

import pyarrow as pa

from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.logs.postgres import Postgres, connect_postgres
from tieout.connectors.logs.query import Lines, run_query
from tieout.connectors.logs.sqlite import Sqlite, connect_sqlite
from tieout.connectors.logs.tables import BATCH_ROWS, Table
from tieout.connectors.outages import Unreachable, from_extra, unreachable
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import Project


def numbered(lines: Iterator[str], query: str | None, name: str) -> Iterable[Lines]:
    """Rows in batches, numbered from 1, or else what the query makes of them all."""
    batches = iter(lambda: list(islice(lines, BATCH_ROWS)), [])
    rows = ((first, pa.array(batch, pa.string())) for first, batch in zip(count(1, BATCH_ROWS), batches))
    try:
        return run_query(query, rows, name) if query else rows
    except OSError as error:
        raise Unreachable(f"Cannot read {name}: {error}.") from None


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
