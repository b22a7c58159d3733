"""Lines of any format, through DuckDB, into the one shape that the store keeps."""

import json
from collections.abc import Iterable, Mapping

from duckdb import (
    CoalesceOperator,
    ColumnExpression,
    ConstantExpression,
    DuckDBPyConnection,
    Expression,
    StarExpression,
)

from tieout.connectors.logs.dialects import meanings
from tieout.connectors.logs.files import Block, line_stream
from tieout.connectors.logs.formats import FORMATS, texts
from tieout.connectors.logs.paths import TEXT, Path, Shape, call, member, readings, steps, structure_for
from tieout.connectors.sql import SqlFolder
from tieout.schemas.config.logs import LABEL_FIELDS, LOG_FIELDS, LogSource

SQL = SqlFolder(__file__)
# What lines.sql takes from every format. Those that a format lacks are null.
COMMON_FIELDS = (*LOG_FIELDS, "trace_id", "span_id", "parent_span_id", "task_rank", "revision", "problem")

ATTRIBUTES: Shape = [{"key": TEXT, "value": texts("stringValue intValue doubleValue")}]
SPANS = [
    texts("traceId spanId parentSpanId startTimeUnixNano")
    | {"status": texts("code"), "attributes": ATTRIBUTES}
]
SCOPES: Shape = [{"scope": texts("name"), "instrumentationLibrary": texts("name"), "spans": SPANS}]
RESOURCES: Shape = [
    {"resource": {"attributes": ATTRIBUTES}, "scopeSpans": SCOPES, "instrumentationLibrarySpans": SCOPES}
]


def parse_lines(connection: DuckDBPyConnection, source: LogSource, blocks: Iterable[Block]) -> None:
    """Define `new_lines`, a view in the shape of `LogLines` that can be read once. Spans are left as they are."""
    connection.register("raw_lines", line_stream(blocks))
    SQL.run(
        connection,
        "fields",
        source=source.name,
        provider=source.provider,
        api_key_ids=source.api_key_ids,
        scope_ids=source.scope_ids,
        subscription=source.subscription,
        timezone=source.timezone,
        maps_task="task_id" in source.fields,
    )
    columns = (attribute_columns if source.format == "otel" else member_columns)(connection, source)
    records = connection.view("records")
    absent = [name for name in COMMON_FIELDS if name not in columns and name not in records.columns]
    columns |= dict.fromkeys(absent, ConstantExpression(None).cast(connection.type(TEXT)))
    connection.register(
        "fields", records.select(StarExpression(), *(value.alias(name) for name, value in columns.items()))
    )
    names = meanings()
    SQL.run(connection, "usage", names=" ".join(names), meanings=" ".join(names.values()))
    SQL.run(connection, source.format)
    SQL.run(connection, "lines")


def resolve_spans(connection: DuckDBPyConnection) -> None:
    """Define `span_calls`: the calls and tool calls in `spans`, a table or view of whole traces."""
    SQL.run(connection, "traces")


def open_lines(connection: DuckDBPyConnection, source: LogSource, blocks: Iterable[Block]) -> None:
    """Define `new_lines` for a sample that is not stored. Its spans make do with the ancestors that it has."""
    parse_lines(connection, source, blocks)
    if source.format in ("otel", "langfuse"):
        connection.execute("create or replace temp table spans as from new_lines")
        resolve_spans(connection)
        connection.execute(
            "create or replace temp view new_lines as "
            "from span_calls union all by name from spans where span_id is null"
        )


def member_columns(connection: DuckDBPyConnection, source: LogSource) -> dict[str, Expression]:
    """Define `records`, a row per line, and give each field's value in it."""
    format = FORMATS[source.format]
    paths: dict[str, list[Path]] = {
        name: [steps(path) for path in choices.split()] for name, choices in format.paths.items()
    }
    for name, path in source.fields.items():
        # All that Codex says is in a line's payload.
        paths[name] = readings(f"payload.{path.removeprefix('payload.')}" if format.has_context else path)
    shapes = {name: format.shapes.get(name, TEXT) for name in paths}
    structure = structure_for((path, shapes[name]) for name in paths for path in paths[name])
    find(connection, structure)
    connection.execute("create or replace temp view records as from found")
    return {
        name: CoalesceOperator(*(member(structure, path, shapes[name]) for path in choices))
        for name, choices in paths.items()
    }


def attribute_columns(connection: DuckDBPyConnection, source: LogSource) -> dict[str, Expression]:
    """Define `records`, a row per span, and give each field's value among its attributes and its resource's."""
    keys = {name: choices.split() for name, choices in FORMATS[source.format].paths.items()}
    for name, key in source.fields.items():
        keys[name] = [key, key.removeprefix("resource.").removeprefix("attributes.")]
    find(connection, {"resourceSpans": RESOURCES, "batches": RESOURCES})
    SQL.run(connection, "spans", keys=[key for choices in keys.values() for key in choices])

    def first_of(name: str, *owners: str) -> Expression:
        return CoalesceOperator(
            *(call("attribute", ColumnExpression(owner), key) for owner in owners for key in keys[name])
        )

    columns = {name: first_of(name, "own", *["shared"] * (name in LABEL_FIELDS)) for name in keys}
    return columns | {"own_task_id": first_of("task_id", "own")}


def find(connection: DuckDBPyConnection, structure: Mapping[str, Shape]) -> None:
    SQL.run(connection, "found", structure=json.dumps(structure))
