"""Which days each request id or trace was logged on, so that new lines find their copies without a scan of history.

An entry is a `key_hash` with a day in place of its low bits. A run is a file of sorted entries.
"""

import math
import uuid
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import polars as pl
import pyarrow as pa

from tieout.pipelines.store.checksums import checksum, is_intact, is_suspect
from tieout.pipelines.store.layout import move_durably
from tieout.pipelines.store.manifest import IdRun, stored_paths

DAY_SLOTS = 1 << 15
RUN_ENTRIES = 8_000_000  # the most that are sorted at once


def hash_ranges(lines: int) -> list[tuple[int, int]]:
    """The lowest and highest hash of each run that so many lines need. Lines with no id have negative hashes."""
    runs = math.ceil(lines / RUN_ENTRIES)
    edges = [((1 << 63) * run // runs) & -DAY_SLOTS for run in range(runs + 1)]
    return [(start, end - 1) for start, end in pairwise(edges)]


def is_sound(store: Path, runs: dict[str, IdRun], hasher: int) -> bool:
    return bool(runs) and all(
        run.hasher == hasher and (not is_suspect(path, run.intact_until_ns) or is_intact(path, run.checksum))
        for run, path in zip(runs.values(), stored_paths(store, runs), strict=True)
    )


def on_several_days(store: Path, runs: Iterable[str], entries: pl.Series) -> pl.Series:
    """Of these sorted entries and the runs' entries for the same ids, those of ids that have more than one day."""
    firsts = entries & -DAY_SLOTS
    found = [entries]
    for name in runs:
        if len(run := open_run(store, name)):
            starts = run.search_sorted(firsts)
            is_hit = (run.gather(starts.clip(0, len(run) - 1)) - firsts).is_between(0, DAY_SLOTS - 1)
            if is_hit.any():
                ends = run.search_sorted(firsts.filter(is_hit) + (DAY_SLOTS - 1), side="right")
                found.append(run.gather(pl.int_ranges(starts.filter(is_hit), ends, eager=True).explode()))
    together = in_order(found) if len(found) > 1 else entries
    follows = (together[1:] ^ together[:-1]) < DAY_SLOTS
    return pl.concat([together[1:].filter(follows), together[:-1].filter(follows)])


def add_run(store: Path, scratch: Path, runs: dict[str, IdRun], entries: pl.Series, hasher: int) -> None:
    """It takes in the runs that are no larger than itself, so that runs stay few."""
    joined = [entries]
    for name in sorted(runs, key=lambda name: runs[name].entries):
        size = sum(map(len, joined))
        if runs[name].entries <= min(size, RUN_ENTRIES - size):
            joined.append(open_run(store, name))
            del runs[name]
    table = pa.table({"entry": (in_order(joined) if len(joined) > 1 else entries).to_arrow()})

    name, draft = f"ids/{uuid.uuid4().hex}.arrow", scratch / "ids.arrow"
    with pa.ipc.new_file(draft, table.schema) as file:
        file.write(table)
    [path] = stored_paths(store, [name])
    path.parent.mkdir(exist_ok=True)
    move_durably(draft, path)
    runs[name] = IdRun(len(table), hasher, checksum(path), path.stat().st_ctime_ns + 1)


def open_run(store: Path, name: str) -> pl.Series:
    """Mapped, so that a search reads only the pages that it touches."""
    [path] = stored_paths(store, [name])
    with pa.memory_map(str(path)) as file:
        return pl.Series("entry", pa.ipc.open_file(file).read_all()["entry"])


def in_order(entries: Iterable[pl.Series]) -> pl.Series:
    ordered = pl.concat(entries).sort()
    return ordered.filter(ordered.ne_missing(ordered.shift()))
