"""A first `query` for records that no format reads, from the names and shapes in a sample of them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from tieout.connectors import sql
from tieout.connectors.logs.dialects import meanings
from tieout.connectors.logs.files import Block

Steps = tuple[str | None, ...]  # keys, and None for each entry of a list
Found = list[tuple[Steps, dict[str, Any]]]  # objects, each with the way to it
MAX_DEPTH = 10
ID = r"[^\s]{1,200}"  # text with spaces may be a prompt
# Each field's usual names, best first, and what its value must look like.
FIELDS = {
    "timestamp": (
        "timestamp time ts createdat created startedat starttime datetime date",
        r"20\d\d-\d\d-\d\d.*|1\d{9,18}(\.\d+)?",
    ),
    "task_id": (
        "taskid instanceid ticketid ticket jobid task job sessionid conversationid threadid runid traceid",
        ID,
    ),
    "model": ("model modelname modelid engine deployment", ID),
    "request_id": ("responseid id requestid", r"(msg_|resp_|chatcmpl-|gen-)\S+"),
}
# For counts under names that the usage reader does not know.
COUNTS = {
    "input_tokens": r"(num|n)?((in|input|prompt)tok(en)?s?(count)?|tokens?(in|input|prompt|sent))",
    "output_tokens": r"(num|n)?((out|output|completion)tok(en)?s?(count)?|tokens?(out|output|completion|received))",
}


def first_query(blocks: Iterable[Block]) -> str | None:
    """It gives a row for each of the commonest objects with token counts. None if there is no such object."""
    objects = [each for record in records_in(blocks) for each in objects_in(record, ())]
    holders = Counter(steps for steps, members in objects if has_counts(members))
    if not holders:
        return None
    place = max(holders, key=lambda steps: (holders[steps], len(steps)))
    lists = [place[: index + 1] for index, step in enumerate(place) if step is None]

    def value_at(steps: Steps) -> str:
        depth = sum(step is None for step in steps)
        name, start = (f"item{depth}", len(lists[depth - 1])) if depth else ("record", 0)
        return ".".join([name, *(quoted(key or "") for key in steps[start:])])

    columns = {name: value_at(steps) for name in FIELDS if (steps := nearest(objects, place, name))}
    columns.setdefault("task_id", "filename")
    counts = {
        key: value_at((*place, key))
        for steps, members in objects
        if steps == place
        for key, value in members.items()
        if is_count(key, value)
    }
    renamed = {key: count_name(key) or key for key in counts}
    if re.search("usage|tokens", place[-1] or "" if place else "", re.I) and list(renamed.values()) == list(
        counts
    ):
        columns["usage"] = value_at(place)
    else:
        columns["usage"] = (
            f"struct_pack({', '.join(f'{quoted(renamed[key])} := {counts[key]}' for key in counts)})"
        )
    tables = [
        f"unnest(try_cast({value_at(steps[:-1])} as variant[])) as list{depth}(item{depth})"
        for depth, steps in enumerate(lists, 1)
    ]
    # A record that names a model and has no counts is still a call.
    signs = [f"{value} is not null" for value in counts.values()][:2]
    signs += [f"{columns['model']} is not null"] if "model" in columns and not lists else []
    selected = ",\n".join(f"    {value} as {name}" for name, value in columns.items())
    return f"select\n{selected}\nfrom {', '.join(['records', *tables])}\nwhere {' or '.join(signs)}\n"


def records_in(blocks: Iterable[Block]) -> Iterator[Any]:
    for line in (line for block in blocks for line in block.lines):
        with suppress(ValueError, RecursionError):
            yield json.loads(line.as_buffer().to_pybytes())


def objects_in(value: Any, steps: Steps) -> Iterator[tuple[Steps, dict[str, Any]]]:
    if len(steps) > MAX_DEPTH:
        return
    if isinstance(value, dict):
        yield steps, value
        for key, member in value.items():
            if key.isprintable() and 0 < len(key) <= 64:
                yield from objects_in(member, (*steps, key))
    elif isinstance(value, list) and steps:
        for entry in value:
            yield from objects_in(entry, (*steps, None))


def plain(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


def count_name(key: str) -> str | None:
    if key in meanings():
        return None
    return next((name for name, pattern in COUNTS.items() if re.fullmatch(pattern, plain(key))), None)


def is_count(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return key.isidentifier() and bool(re.search("tokens?_?details|^cache_creation$", key, re.I))
    is_named = key in meanings() or (
        key.isidentifier() and bool(re.search("tok(en)?s|token_?count|cached", key, re.I))
    )
    return is_named and type(value) in (int, float, str) and bool(re.fullmatch(r"\d+(\.0)?", str(value)))


def has_counts(members: dict[str, Any]) -> bool:
    named = {meanings().get(count_name(key) or key) for key, value in members.items() if is_count(key, value)}
    return "output" in named and bool(named & {"prompt", "input", "rest"})


def nearest(objects: Found, place: Steps, field: str) -> Steps | None:
    """The field's value that is closest to the counts at `place`, outside any list that they are not in."""
    names, shape = FIELDS[field]
    ranks = {name: rank for rank, name in enumerate(names.split())}
    choices = {}
    for steps, members in objects:
        shared = next(size for size in range(len(steps), -1, -1) if steps[:size] == place[:size])
        # An id from further out would make several calls one.
        if None in steps[shared:] or (field == "request_id" and None in place[shared:]):
            continue
        for key, value in members.items():
            name = plain(key) if plain(key) in ranks or not steps else plain(f"{steps[-1]}{key}")
            if name in ranks and type(value) in (str, int, float) and re.fullmatch(shape, str(value)):
                closeness = (-shared, len(steps), ranks[name])
                choices[*steps, key] = (ranks[name], *closeness) if field == "task_id" else closeness
    return min(choices, key=choices.__getitem__, default=None)


def quoted(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII) else sql.quoted(key)
