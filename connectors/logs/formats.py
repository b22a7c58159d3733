"""Each log format: where its fields are. Its SQL file turns them into the `parsed` view."""

from collections.abc import Iterable, Mapping

from duckdb import DuckDBPyConnection

from tieout.connectors.logs.files import Block, line_stream
from tieout.connectors.sql import execute, sql_file
from tieout.schemas.config import LOG_FIELDS, LogSource

FIELD_PATHS: dict[str, Mapping[str, str]] = {"native": {name: name for name in LOG_FIELDS}}


def open_lines(connection: DuckDBPyConnection, source: LogSource, blocks: Iterable[Block]) -> None:
    """Define `new_lines`, a view in the shape of `LogLines` that can be read once."""
    connection.register("raw_lines", line_stream(blocks))
    pointers: list[str] = []
    columns = []
    for name, path in (dict(FIELD_PATHS[source.format]) | source.fields).items():
        first = len(pointers) + 1
        pointers += json_pointers(path)
        choices = ", ".join(f"found[{index}]" for index in range(first, len(pointers) + 1))
        columns.append(f'coalesce({choices}) as "{name}"')  # our own field names; the user's paths are bound

    execute(
        connection,
        sql_file(__package__, "fields"),
        pointers=pointers,
        provider=source.provider,
        api_key_ids=source.api_key_ids,
        scope_ids=source.scope_ids,
    )
    connection.execute(f"create or replace temp view fields as select *, {', '.join(columns)} from found")
    for script in (source.format, "lines"):
        execute(connection, sql_file(__package__, script))


def json_pointers(path: str) -> list[str]:
    """`job.id` is the member `id` of `job`, or else a member with a dot in its name."""
    if path.startswith("/"):
        return [path]
    escaped = path.removeprefix("$.").replace("~", "~0").replace("/", "~1")
    nested = escaped.replace("[", ".").replace("]", "").replace(".", "/")
    return list(dict.fromkeys([f"/{nested}", f"/{escaped}"]))
