"""Lines of any format, through DuckDB, into the one shape that the store keeps."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import groupby

import polars as pl
import pyarrow as pa
from duckdb import (
    CoalesceOperator,
    ColumnExpression,
    ConstantExpression,
    DuckDBPyConnection,
    Expression,
    FunctionExpression,
    StarExpression,
)
from duckdb.sqltypes import VARCHAR

from tieout.connectors.logs.dialects import meanings
from tieout.connectors.logs.files import Block, line_stream
from tieout.connectors.logs.formats import FORMATS, NATIVE, texts
from tieout.connectors.logs.labels import define_labels
from tieout.connectors.logs.paths import TEXT, Path, Shape, call, member, readings, steps, structure_for
from tieout.connectors.sql import SqlFolder
from tieout.schemas.config.logs import LABEL_FIELDS, LOG_FIELDS, LogSource

SQL = SqlFolder(__file__)
# What lines.sql takes from every format. Those that a format lacks are null.
COMMON_FIELDS = (
    *LOG_FIELDS,
    *("trace_id", "span_id", "parent_span_id", "task_rank", "revision", "problem", "doubt"),
)
ESCAPE = r"\\u00(31|5[fF]|[67])"  # behind which any field's key could hide
NO_TEXT = ConstantExpression(None).cast(VARCHAR)
# Paths that give the place of a line's file, in every format.
PLACES = {
    "$file": FunctionExpression("parse_filename", ColumnExpression("source_file")),
    "$folder": ColumnExpression("source_folder"),
}

ATTRIBUTES: Shape = [{"key": TEXT, "value": texts("stringValue intValue doubleValue boolValue")}]
SPANS = [
    texts("traceId spanId parentSpanId startTimeUnixNano timeUnixNano")
    | {"status": texts("code"), "body": texts("stringValue"), "attributes": ATTRIBUTES}
]
SCOPES: Shape = [
    {"scope": texts("name"), "instrumentationLibrary": texts("name"), "spans": SPANS, "logRecords": SPANS}
]
RESOURCES: Shape = [
    {"resource": {"attributes": ATTRIBUTES}}
    | dict.fromkeys(("scopeSpans", "instrumentationLibrarySpans", "scopeLogs"), SCOPES)
]


def sign_of(path: str) -> str:
    """The end of a key is found fastest. Where it ends something else, a field is only read for nothing."""
    key = steps(path)[-1]
    return key[-14 if key.endswith("_input_tokens") else -9 :] + '"'


def narrowed(source: LogSource, blocks: Iterable[Block]) -> Iterator[tuple[pa.RecordBatchReader, Set[str]]]:
    """Runs of lines, each with the fields that none of them has. An empty field costs as much to read as a full one.

    Every line is searched for the keys that no earlier one had, and a run ends at the batch in which one turns up.
    """
    lines = line_stream(blocks)
    paths = NATIVE.paths if source.format == "native" else {}
    signs = {
        name: "|".join([*map(sign_of, keys.split()), ESCAPE])
        for name, keys in paths.items()
        if name not in source.fields
    }

    def absent_after(batch: pa.RecordBatch) -> set[str]:
        text = pl.Series(batch["text"])
        while signs and (place := text.str.contains("|".join(signs.values())).index_of(True)) is not None:
            line = text.slice(place, 1)
            for name in [name for name, sign in signs.items() if line.str.contains(sign).item()]:
                del signs[name]
        return set(signs)

    for lacking, batches in groupby(lines, absent_after):
        yield pa.RecordBatchReader.from_batches(lines.schema, batches), lacking


def parse_lines(
    connection: DuckDBPyConnection,
    source: LogSource,
    lines: pa.RecordBatchReader,
    lacking: Set[str] = frozenset(),
) -> None:
    """Define `new_lines`, a view in the shape of `LogLines` that can be read once. Spans are left as they are."""
    is_wrapped = FORMATS[source.format].is_wrapped
    connection.register("wrapped_lines" if is_wrapped else "raw_lines", lines)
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
    if is_wrapped:
        SQL.run(connection, f"{source.format}-lines")
    define_labels(connection, [source])
    if source.format == "otel":
        columns = attribute_columns(connection, source)
    else:
        columns = member_columns(connection, source, lacking)
    records = connection.view("records")
    absent = [name for name in (*COMMON_FIELDS, *lacking) if name not in (*columns, *records.columns)]
    columns |= dict.fromkeys(absent, NO_TEXT)
    for name, value in source.parsing_constants.items():
        columns[name] = CoalesceOperator(call("nullif", columns[name], ""), ConstantExpression(value))
    fields = records.select(StarExpression(), *(value.alias(name) for name, value in columns.items()))
    # In steps, because a macro works its argument out again wherever it names it.
    if "labels" not in absent:
        fields = fields.select("* replace (labels_in(labels) as labels)")
    if source.labels:
        fields = fields.select("* replace (labels_in(mapped) as mapped, labels_in(inherited) as inherited)")
        fields = fields.select("* replace (span_labels(labels_over(mapped, labels), inherited) as labels)")
    connection.register("fields", fields)
    if "usage" in lacking:
        SQL.run(connection, "no_usage")
    else:
        SQL.run(connection, "usage", names=" ".join(meanings()), meanings=" ".join(meanings().values()))
    SQL.run(connection, source.format)
    SQL.run(connection, "lines")


def resolve_spans(connection: DuckDBPyConnection) -> None:
    """Define `span_calls`: the calls and tool calls in `spans`, whole traces. It needs `define_labels`."""
    SQL.run(connection, "sessions")
    SQL.run(connection, "traces")


def open_lines(connection: DuckDBPyConnection, source: LogSource, blocks: Iterable[Block]) -> None:
    """Define `new_lines` for a sample that is not stored. Its spans make do with the ancestors that it has."""
    parse_lines(connection, source, line_stream(blocks))
    connection.execute("create or replace temp table spans as from new_lines")
    connection.execute("create or replace temp view opened as from spans")
    if connection.execute("select 1 from spans where span_id is not null limit 1").fetchall():
        resolve_spans(connection)
        connection.execute(
            "create or replace temp view opened as "
            "from span_calls union all by name from spans where span_id is null"
        )
    connection.execute("create or replace temp view new_lines as from with_constants(opened)")


def member_columns(
    connection: DuckDBPyConnection, source: LogSource, lacking: Set[str]
) -> dict[str, Expression]:
    """Define `records`, a row per line, and give each field's value in it."""
    format = FORMATS[source.format]
    paths: dict[str, list[Path]] = {
        name: [steps(path) for path in choices.split()]
        for name, choices in format.paths.items()
        if name not in lacking
    }

    def choices_for(path: str) -> list[Path]:
        return readings(format.root + path.removeprefix(format.root))

    wanted = [
        (path, format.shapes.get(name, TEXT))
        for name in paths
        if name not in source.fields
        for path in paths[name]
    ]
    wanted += [(path, TEXT) for given in mapped_paths(source) for path in choices_for(given)]
    structure = structure_for(wanted) or texts("timestamp")  # it may not be empty
    find(connection, structure)
    connection.execute("create or replace temp view records as from found")

    def first_of(choices: list[Path], shape: Shape = TEXT) -> Expression:
        return CoalesceOperator(*(member(structure, path, shape) for path in choices))

    def value_at(path: str) -> Expression:
        return PLACES[path] if path in PLACES else first_of(choices_for(path))

    columns = {
        name: first_of(choices, format.shapes.get(name, TEXT))
        for name, choices in paths.items()
        if name not in source.fields
    } | {name: value_at(path) for name, path in source.fields.items()}
    # A broken line may still show whose it is.
    for name in {"task_id", "session_id"} & columns.keys():
        last = (readings(source.fields[name]) if name in source.fields else paths[name])[0][-1]
        columns[name] = CoalesceOperator(
            columns[name], call("salvaged", ColumnExpression("broken_text"), re.escape(last))
        )
    return columns | {"mapped": mapped_object(source, value_at), "inherited": NO_TEXT}


def attribute_columns(connection: DuckDBPyConnection, source: LogSource) -> dict[str, Expression]:
    """Define `records`, a row per span, and give each field's value among its attributes and its resource's."""
    keys = {name: choices.split() for name, choices in FORMATS[source.format].paths.items()}
    keys |= {name: spellings(key) for name, key in source.fields.items()}
    wanted = [*keys.values(), *map(spellings, source.labels.values())]
    find(
        connection,
        {
            "resourceSpans": RESOURCES,
            "batches": RESOURCES,
            "resourceLogs": RESOURCES,
            "resourceMetrics": [texts("schemaUrl")],
        },
    )
    SQL.run(connection, "spans", keys=[key for choices in wanted for key in choices])

    def first_of(choices: list[str], *owners: str) -> Expression:
        if choices[0] in PLACES:
            return PLACES[choices[0]]
        return CoalesceOperator(
            *(call("attribute", ColumnExpression(owner), key) for owner in owners for key in choices)
        )

    def labels_of(owner: str) -> Expression:
        return mapped_object(source, lambda key: first_of(spellings(key), owner))

    def of_resource(name: str) -> Expression:
        return FunctionExpression("label", first_of(keys[name], "shared")) if name in keys else NO_TEXT

    # The resource's values wait apart, for the calls that no span gives one.
    defaults = {name: of_resource(name) for name in LABEL_FIELDS if name not in ("task_id", "attempt")}
    defaults["role"] = CoalesceOperator(defaults["role"], defaults.pop("agent"))
    columns = {
        name: first_of(keys[name], "own", *["shared"] * (name in ("task_id", "attempt"))) for name in keys
    }
    return columns | {
        "resource_fields": as_object(defaults),
        "own_task_id": first_of(keys["task_id"], "own"),
        "mapped": labels_of("own"),
        "inherited": labels_of("shared"),
    }


def spellings(key: str) -> list[str]:
    return [key, key.removeprefix("resource.").removeprefix("attributes.")]


def mapped_paths(source: LogSource) -> list[str]:
    return [path for path in (*source.fields.values(), *source.labels.values()) if path not in PLACES]


def mapped_object(source: LogSource, value_at: Callable[[str], Expression]) -> Expression:
    return as_object({name: value_at(path) for name, path in source.labels.items()})


def as_object(values: Mapping[str, Expression]) -> Expression:
    members = [part for name, value in values.items() for part in (ConstantExpression(name), value)]
    return (
        FunctionExpression("without_nulls", FunctionExpression("json_object", *members))
        if members
        else NO_TEXT
    )


def find(connection: DuckDBPyConnection, structure: Mapping[str, Shape]) -> None:
    SQL.run(connection, "found", structure=json.dumps(structure))
