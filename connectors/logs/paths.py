"""Paths into a JSON line. They become expressions and bound values, so that a user's path never becomes SQL."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from duckdb import ColumnExpression, ConstantExpression, Expression, FunctionExpression

Path = tuple[str, ...]
Shape = str | Sequence["Shape"] | Mapping[str, "Shape"]  # as DuckDB's `from_json` takes it
TEXT = "varchar"


def readings(path: str) -> list[Path]:
    """`job.id` is the member `id` of `job`, or else a member with a dot in its name."""
    if path.startswith("/"):
        return [tuple(key.replace("~1", "/").replace("~0", "~") for key in path.split("/")[1:])]
    path = path.removeprefix("$.")
    return [reading for reading in dict.fromkeys([steps(path), (path,)]) if reading]


def steps(path: str) -> Path:
    return tuple(re.findall(r"[^.\[\]]+", path))


def is_tag(step: str) -> bool:
    """`tags[task:]` is the rest of the entry that begins with `task:`."""
    return step.endswith((":", "="))


def structure_for(wanted: Iterable[tuple[Path, Shape]]) -> dict[str, Shape]:
    """What `from_json` has to keep of a line. A list, or an object wanted both whole and in part, is kept as text."""
    below: dict[str, list[tuple[Path, Shape]]] = {}
    for path, shape in wanted:
        below.setdefault(path[0], []).append((path[1:], shape))
    structure: dict[str, Shape] = {}
    for key, rests in below.items():
        if all(rest and not rest[0].isdigit() and not is_tag(rest[0]) for rest, _ in rests):
            structure[key] = structure_for(rests)
        else:
            structure[key] = rests[0][1] if len(rests) == 1 and not rests[0][0] else TEXT
    return structure


def member(structure: Shape, path: Path, shape: Shape) -> Expression:
    """The value at a path of the `found` column."""
    value = ColumnExpression("found")
    while path and isinstance(structure, Mapping):
        value, structure, path = call("struct_extract", value, path[0]), structure[path[0]], path[1:]
    tag = path[-1:] if path and is_tag(path[-1]) else ()
    if keys := path[: len(path) - len(tag)]:
        value = call(
            "text_at", value, "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
        )
    if tag:
        return call("tag_value", value, *tag)
    return value if structure == shape else call("shaped", value, json.dumps(shape))


def call(function: str, value: Expression, argument: str) -> Expression:
    return FunctionExpression(function, value, ConstantExpression(argument))
