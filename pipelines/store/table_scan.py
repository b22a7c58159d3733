"""Telling what happened to a table's rows since the last run: they are new, were updated, or were deleted.

Each day of a table is a log that only grows. A day is fetched when its stamp has changed, and compared with the
hashes of the rows that it had. A new row is appended as a line. An updated row is too, and its old line is withdrawn.
A deleted row still counts. A query's lines cannot be told by row, so it runs on the whole day, which is replaced.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from uuid import uuid4

import polars as pl
from xxhash import xxh3_64_intdigest

from tieout.connectors.logs.databases import numbered, open_table
from tieout.connectors.logs.files import Block, Position
from tieout.connectors.logs.tables import Row, Stamp
from tieout.connectors.outages import Unreachable
from tieout.pipelines.store.checksums import checksum, is_intact
from tieout.pipelines.store.layout import digest, sync
from tieout.pipelines.store.log_scan import settings_of
from tieout.pipelines.store.manifest import Log, LogTable, Manifest, TableDay, hashes_folder
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import Project
from tieout.schemas.wording import plural

# A row for each row that counts: its line, and hashes of its key, its time and all that was fetched of it.
HASHES = pl.Schema(
    {**dict.fromkeys(("line", "key", "time", "content"), pl.UInt64()), "is_deleted": pl.Boolean()}
)
NO_ROWS = Stamp(0, "")
UPDATED = "{table} was updated. Stored lines replaced: {rows}."
GUESSED = (
    "{table} has no primary key, so {rows} that came replaced as many that went, which had the same times. "
    "If they were other calls, those that went no longer count."
)
STALE = (
    "What was stored for {rows} of {table} still counts, though they or the settings have changed. A query's lines "
    "are replaced a whole day at a time, and their day has lost rows."
)
LOST = (
    "The hashes of {table}'s rows on {day} were damaged, so that day now has only the rows that the table still "
    "holds. Rows lost: at least {rows:,}."
)


def has_damaged_hashes(store: Path, manifest: Manifest) -> bool:
    return not all(
        has_hashes(store, day) for table in manifest.tables.values() for day in table.days.values()
    )


def has_hashes(store: Path, state: TableDay) -> bool:
    return is_intact(hashes_folder(store) / state.hashes_file, state.checksum)


def follow_renames(project: Project, manifest: Manifest) -> None:
    """A table stays the same when its variable is renamed or its schema is spelled out, so it is not read twice."""

    def bare(place: str) -> str:
        return place.partition(":")[2].replace('"', "").rpartition(".")[2]

    places = [source.place for source in project.config.logs if source.table]
    for place in places:
        former = [old for old in manifest.tables if old not in places and bare(old) == bare(place)]
        if former and place not in manifest.tables:
            manifest.tables[place] = manifest.tables.pop(former[0])


class TableScan:
    """One pass over a table. The manifest changes only at `commit`, so a read that fails leaves no trace."""

    def __init__(
        self,
        project: Project,
        source: LogSource,
        store: Path,
        scratch: Path,
        manifest: Manifest,
        may_lose: bool,
    ) -> None:
        self.project, self.source, self.manifest = project, source, manifest
        self.store, self.scratch = store, scratch
        self.may_lose = may_lose
        self.losses: list[str] = []
        self.settings = settings_of(source)
        self.known = manifest.tables.get(source.place, LogTable())
        self.failure: str | None = None
        self.days: dict[str, TableDay] = {}  # those that changed, as they are now
        self.restored: set[int] = set()  # the logs whose every row was stored anew
        self._lines: dict[str, int] = {}  # how many each of those days' logs has
        self._withdrawn: list[Path] = []
        self._counts: Counter[str] = Counter()  # of the rows that each note is about
        self._survivors = 0  # rows and whole days that are still there
        self._new_keys: list[pl.Series] = []
        self._deleted: dict[str, pl.DataFrame] = {}  # the keys and lines that went since the last run

    def new_blocks(self) -> Iterator[Block]:
        """DuckDB pulls these and would lose an error's type, so a failure is noted in place of being raised."""
        try:
            with open_table(self.project, self.source, self.known.time_column) as table:
                self._time_column, self._has_key = table.time_column, bool(table.primary_key)
                stamps = table.stamps()
                due = {
                    day for day in {*stamps, *self.known.days} if self._is_due(day, stamps.get(day, NO_ROWS))
                }
                self._survivors += len(stamps.keys() - due)
                if fetched := sorted(due & stamps.keys()):
                    for day, rows in groupby(table.rows(fetched), key=lambda row: row.day):
                        yield from self._compare(day, stamps[day], rows)
                for day in sorted(due - self.days.keys()):
                    yield from self._compare(day, stamps.get(day, NO_ROWS), ())
            self._follow_moves()
        except Unreachable as error:
            self.failure = str(error)

    def commit(self, before: dict[int, Position]) -> list[str]:
        """Note what was read, and say which rows replaced others. `before` gets how far each log had come."""
        for day, state in self.days.items():
            log = self.manifest.logs.setdefault(state.log_id, Log(self._head(day), self.settings))
            before[state.log_id] = log.position
            log.read_with, log.position = self.settings, Position(self._lines[day], self._lines[day])
        self.manifest.tables[self.source.place] = LogTable(self._time_column, self.known.days | self.days)
        for lines in self._withdrawn:
            lines.rename(lines.with_suffix(".withdrawn"))
        return [
            note.format(table=self.source.place, rows=plural(self._counts[note], "row"))
            for note in (UPDATED, GUESSED, STALE)
            if self._counts[note]
        ]

    def _is_due(self, day: str, stamp: Stamp) -> bool:
        old = self.known.days.get(day)
        return not old or old.stamp != stamp or self.manifest.logs[old.log_id].read_with != self.settings

    def _head(self, day: str) -> str:
        old = self.known.days.get(day)
        return self.manifest.logs[old.log_id].head if old else digest([self.source.place, day])

    def _compare(self, day: str, stamp: Stamp, rows: Iterable[Row]) -> Iterator[Block]:
        old = self.known.days.get(day)
        log_id = old.log_id if old else self.manifest.take_id()
        log = self.manifest.logs.get(log_id, Log("", self.settings))
        last_line = self._lines[day] = log.position.newlines
        is_reread = log.read_with != self.settings
        if old and not stamp.rows:
            self.days[day] = replace(old, stamp=stamp)
            if not has_hashes(self.store, old):
                return
        # Without its hashes a day can still be replaced, if it seems to have lost no row or the loss is accepted.
        is_blind = bool(old and not has_hashes(self.store, old) and (self.may_lose or stamp.rows >= old.rows))
        if old and is_blind and stamp.rows < old.rows:
            self.losses.append(LOST.format(table=self.source.place, day=day, rows=old.rows - stamp.rows))
        stored = self._load(day, old) if old and not is_blind else HASHES.to_frame()
        is_queried = bool(self.source.query or (old and old.is_queried) or is_blind)

        sieve = Sieve(stored.clear() if is_reread else stored)
        if is_queried:
            rows = list(rows)
            lines = list(sieve.new_lines(rows))
        else:
            yield from self._blocks(day, log_id, sieve.new_lines(rows))
        new = sieve.new_rows(last_line + 1)
        self._lines[day] = last_line + len(new)
        kept = sieve.seen_rows()
        absent = stored.join(kept, on="line", how="anti").sort("is_deleted", "line")

        # A new row takes the place of one that is absent if it is the same, or has the same key and time.
        same, fresh = pair(absent, new, "content")
        absent = absent.join(same, on="line", how="anti", maintain_order="left")
        updated, fresh = pair(absent.filter(self._has_key | ~pl.col("is_deleted")), fresh, "key", "time")
        deleted = absent.join(updated, on="line", how="anti")
        self._survivors += len(kept) + len(same) + len(updated)
        if self._has_key and self.known.days:
            self._new_keys.append(fresh["key"])
            self._deleted[day] = deleted.filter(~pl.col("is_deleted")).select("key", "line")
        if is_reread and deleted.is_empty():
            self.restored.add(log_id)

        if is_queried and len(deleted):  # its stored lines stay, since they are all that is left of some rows
            self._counts[STALE] += len(same) + len(updated)
            yield from self._blocks(day, log_id, (lines[line - last_line - 1] for line in fresh["line"]))
        elif is_queried:
            self._withdraw(log_id, range(1, last_line + 1))
            yield from self._blocks(day, log_id, (row.line for row in rows))
            is_queried = bool(self.source.query or len(kept))
        else:
            self._withdraw(log_id, pl.concat([same, updated])["line"])
        if not (is_queried and len(deleted)):
            # Under new settings every row may differ, and only those that share a time with a deleted one are in doubt.
            changed = updated.join(deleted, on=["key", "time"], how="semi") if is_reread else updated
            guesses = int((changed["key"] == xxh3_64_intdigest(b"")).sum())
            self._counts.update({UPDATED: 0 if is_reread else len(changed) - guesses, GUESSED: guesses})
        hashes = pl.concat([kept, deleted.with_columns(is_deleted=True), new])
        self.days[day] = TableDay(log_id, stamp, len(hashes), *self._save(hashes), is_queried)

    def _blocks(self, day: str, log_id: int, lines: Iterator[str]) -> Iterator[Block]:
        """Appended to the day's log."""
        name = f"{self.source.place}/{day or 'undated'}"
        start = self.manifest.logs[log_id].position.newlines if log_id in self.manifest.logs else 0
        for first, texts in numbered(lines, self.source.query, name):
            yield Block(log_id, self._head(day), name, start + first, texts)
            self._lines[day] = max(self._lines[day], start + first + len(texts) - 1)

    def _follow_moves(self) -> None:
        """A key that went and came at another time is an update, unless the table was emptied and counts anew."""
        if not (self._survivors and self._new_keys):
            return
        keys = pl.concat(self._new_keys).to_frame()
        for day, deleted in self._deleted.items():
            state, moved = self.days[day], deleted.join(keys, on="key", how="semi")
            self._counts[STALE if state.is_queried else UPDATED] += len(moved)
            if len(moved) and not state.is_queried:
                self._withdraw(state.log_id, moved["line"])
                hashes = self._load(day, state).join(moved, on="line", how="anti")
                self.days[day] = TableDay(state.log_id, state.stamp, len(hashes), *self._save(hashes), False)

    def _withdraw(self, log_id: int, lines: pl.Series | range) -> None:
        if len(lines):
            self._withdrawn.append(self.scratch / uuid4().hex)
            rows = pl.DataFrame({"source_line": lines}).with_columns(log_id=log_id)
            rows.cast(pl.Int64).write_parquet(self._withdrawn[-1])

    def _load(self, day: str, state: TableDay) -> pl.DataFrame:
        path = hashes_folder(self.store) / state.hashes_file
        if not has_hashes(self.store, state):
            raise Unreachable(
                f"Cannot tell which rows of {self.source.place} are new on {day}: {path} is missing or damaged. "
                "Restore the data directory from a backup, or run `tieout run --accept-loss` to go on without the "
                "rows that the table has lost on that day."
            )
        return pl.read_parquet(path, glob=False)

    def _save(self, hashes: pl.DataFrame) -> tuple[str, str]:
        path = hashes_folder(self.store) / f"{uuid4().hex}.hashes"
        path.parent.mkdir(parents=True, exist_ok=True)
        hashes.write_parquet(path, compression="lz4")
        sync(path)
        return path.name, checksum(path)


class Sieve:
    """Holds back a day's rows that are stored already. Rows that are alike are counted, so each is matched once."""

    def __init__(self, stored: pl.DataFrame) -> None:
        self._stored = stored
        self._unseen = Counter(stored["content"])
        self._seen, self._new = array("Q"), array("Q")

    def new_lines(self, rows: Iterable[Row]) -> Iterator[str]:
        for _, key, time, line in rows:
            content = xxh3_64_intdigest(f"{key} {line}".encode())
            if self._unseen.get(content):
                self._unseen[content] -= 1
                self._seen.append(content)
            else:
                self._new.extend((xxh3_64_intdigest(key.encode()), xxh3_64_intdigest(time.encode()), content))
                yield line

    def seen_rows(self) -> pl.DataFrame:
        seen = pl.DataFrame({"content": self._seen}, {"content": pl.UInt64})
        return pair(self._stored.sort("is_deleted", "line"), seen, "content")[0].with_columns(
            is_deleted=False
        )

    def new_rows(self, first_line: int) -> pl.DataFrame:
        count = len(self._new) // 3
        columns = [
            range(first_line, first_line + count),
            *(self._new[place::3] for place in range(3)),
            [False] * count,
        ]
        return pl.DataFrame(dict(zip(HASHES, columns, strict=True)), HASHES)


def withdrawn_files(scratch: Path) -> list[Path]:
    """Parquet files of the `log_id` and `source_line` of each stored line that an update replaces."""
    return sorted(scratch.glob("*.withdrawn"))


def pair(old: pl.DataFrame, new: pl.DataFrame, *columns: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Match rows one for one, in order. Gives the old rows that have a match, and the new ones that have none."""
    if old.is_empty() or new.is_empty():
        return old.clear(), new
    turn = pl.int_range(pl.len()).over(columns)
    old, new, on = old.with_columns(turn=turn), new.with_columns(turn=turn), [*columns, "turn"]
    return old.join(new, on=on, how="semi").drop("turn"), new.join(old, on=on, how="anti").drop("turn")
