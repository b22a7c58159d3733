"""Each log format: where its fields are. Its SQL file turns them into the `parsed` view."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from duckdb import (
    CoalesceOperator,
    ColumnExpression,
    ConstantExpression,
    DuckDBPyConnection,
    Expression,
    FunctionExpression,
    StarExpression,
)

from tieout.connectors.logs.files import Block, line_stream
from tieout.connectors.sql import execute, sql_file
from tieout.schemas.config.logs import LOG_FIELDS, LogSource

Path = tuple[str, ...]
Structure = dict[str, "str | Structure"]

FIELD_PATHS: dict[str, Mapping[str, str]] = {"native": {name: name for name in LOG_FIELDS}}


def open_lines(connection: DuckDBPyConnection, source: LogSource, blocks: Iterable[Block]) -> None:
    """Define `new_lines`, a view in the shape of `LogLines` that can be read once."""
    connection.register("raw_lines", line_stream(blocks))
    paths = {
        name: readings(path) for name, path in (dict(FIELD_PATHS[source.format]) | source.fields).items()
    }
    structure = structure_for([path for choices in paths.values() for path in choices])
    execute(
        connection,
        sql_file("tieout.connectors.logs", "fields"),
        structure=json.dumps(structure),
        provider=source.provider,
        api_key_ids=source.api_key_ids,
        scope_ids=source.scope_ids,
        subscription=source.subscription,
    )
    columns = [
        CoalesceOperator(*(member(structure, path) for path in choices)).alias(name)
        for name, choices in paths.items()
    ]
    connection.register("fields", connection.view("found").select(StarExpression(), *columns))
    for script in (source.format, "lines"):
        execute(connection, sql_file("tieout.connectors.logs", script))


def structure_for(paths: Sequence[Path]) -> Structure:
    """What `from_json` has to keep of a line. A list, or an object wanted both whole and in part, is kept as text."""
    structure: Structure = {}
    for key in dict.fromkeys(path[0] for path in paths):
        rests = [path[1:] for path in paths if path[0] == key]
        is_text = any(not rest or rest[0].isdigit() for rest in rests)
        structure[key] = "varchar" if is_text else structure_for(rests)
    return structure


def member(structure: Structure, path: Path) -> Expression:
    """The text at a path. It is built as an expression, so that the user's path never becomes SQL."""
    value = ColumnExpression("found")
    while isinstance(inner := structure[path[0]], dict):
        value, structure, path = (
            FunctionExpression("struct_extract", value, ConstantExpression(path[0])),
            inner,
            path[1:],
        )
    value = FunctionExpression("struct_extract", value, ConstantExpression(path[0]))
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path[1:])
    return FunctionExpression("text_at", value, ConstantExpression(pointer)) if pointer else value


def readings(path: str) -> list[Path]:
    """`job.id` is the member `id` of `job`, or else a member with a dot in its name."""
    if path.startswith("/"):
        return [tuple(key.replace("~1", "/").replace("~0", "~") for key in path.split("/")[1:])]
    path = path.removeprefix("$.")
    return list(dict.fromkeys([tuple(re.findall(r"[^.\[\]]+", path)), (path,)]))
