"""The labels of log lines, and the constants that a source adds to them."""

import json
from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.sql import SqlFolder
from tieout.schemas.config.labels import MAX_LABELS, MAX_NAME_LENGTH, MAX_VALUE_LENGTH, RESERVED_NAMES
from tieout.schemas.config.logs import LOG_FIELDS, LogSource

SQL = SqlFolder(__file__)
# What labels.sql leaves in the place of a value, and why.
MARKS = {
    "(too long)": f"its value is over {MAX_VALUE_LENGTH:,} bytes",
    "(not text)": "its value is an object or a list",
    "(too many)": f"a line keeps only {MAX_LABELS} labels",
}


def define_labels(connection: DuckDBPyConnection, sources: Iterable[LogSource] = ()) -> None:
    """Define the macros of labels.sql. `with_constants` adds the constants of these sources."""
    constants = {source.name: constants_of(source) for source in sources if source.set}
    SQL.run(
        connection,
        "labels",
        max_labels=MAX_LABELS,
        max_name=MAX_NAME_LENGTH,
        max_value=MAX_VALUE_LENGTH,
        reserved=list(RESERVED_NAMES),
        constants=json.dumps(constants) if constants else None,
    )


def constants_of(source: LogSource) -> dict[str, object]:
    def field(name: str) -> str:
        return "role" if name == "agent" else name

    given = sorted(source.set.items())
    return {
        "fields": {field(name): value for name, value in given if name in LOG_FIELDS},
        "labels": {name: value for name, value in given if name not in LOG_FIELDS} or None,
        "assumed": sorted({*FORMATS[source.format].assumed} - {*map(field, source.fields)}),
    }
