"""The stored log lines: viewing them, adding to them, and writing them again without those that are replaced."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from pathlib import Path

from duckdb import DuckDBPyConnection

from tieout.connectors.logs.files import Block
from tieout.connectors.logs.labels import define_labels
from tieout.connectors.logs.parsing import narrowed, parse_lines, resolve_spans
from tieout.connectors.outages import Unreachable
from tieout.connectors.sql import MEMORY_LIMIT, SqlFolder
from tieout.pipelines.database import escape_glob, own_session, view_parquet
from tieout.pipelines.store.layout import move_durably
from tieout.pipelines.store.line_writer import write_files
from tieout.pipelines.store.manifest import (
    Manifest,
    link,
    linked,
    stored_paths,
)
from tieout.pipelines.store.sources import amendments, sources_with_constants
from tieout.pipelines.store.table_scan import TableScan, withdrawn_files
from tieout.schemas.config.logs import LogSource
from tieout.schemas.logs import LogLines

SQL = SqlFolder(__file__)
SORTED_IDS = 8_000_000  # the most that are held in memory at once
MIXED_HASHERS = -1  # no release of DuckDB gives this, so stored hashes are never trusted again


def view_lines(
    connection: DuckDBPyConnection,
    store: Path,
    manifest: Manifest,
    names: Iterable[str],
    *,
    constants: bool = True,
) -> None:
    """Define `lines`, the rows of these stored files."""
    define_labels(connection, sources_with_constants(manifest) if constants else ())
    view_parquet(connection, "stored_lines", stored_paths(store, names), LogLines)
    amended = amendments(manifest)
    SQL.run(connection, "lines", hasher=manifest.hasher, amendments=json.dumps(amended) if amended else None)


@dataclass
class LineStore:
    """The store's log lines, while the lock is held."""

    connection: DuckDBPyConnection
    store: Path
    scratch: Path
    manifest: Manifest

    def add(self, source: LogSource, blocks: Iterable[Block]) -> list[str]:
        names = []
        try:
            for lines, lacking in narrowed(source, blocks):
                with own_session(self.connection) as connection:
                    parse_lines(connection, source, lines, lacking)
                    names += replace(self, connection=connection).store_new_lines()
        finally:
            SQL.run(self.connection, "after_parsing", memory_limit=MEMORY_LIMIT)
        return names

    def add_rows(self, table: TableScan) -> list[str]:
        """All that is new in a table, or else nothing."""
        blocks = table.new_blocks()
        first = next(blocks, None)
        names = self.add(table.source, chain([first], blocks)) if first else []
        if table.failure:
            for name in names:
                del self.manifest.stored[name]
            raise Unreachable(table.failure)
        return names

    def store_new_lines(self, *, is_from_spans: bool = False) -> list[str]:
        """Write the `new_lines` view as new files, one or more for each day and category."""
        [(hasher,)] = self.connection.execute("select hasher()").fetchall()
        self.manifest.hasher = hasher if self.manifest.hasher in (None, hasher) else MIXED_HASHERS
        names = []
        for path, file in write_files(self.connection.sql(SQL.text("filed_lines")), self.scratch):
            name = f"{file.day}/{path.name}"
            [target] = stored_paths(self.store, [name])
            target.parent.mkdir(parents=True, exist_ok=True)
            move_durably(path, target)
            self.manifest.stored[name] = replace(file, is_from_spans=is_from_spans)
            names.append(name)
        return names

    def view(self, names: Iterable[str]) -> None:
        """With no constants, which must not be stored if a change to them is to reach these lines."""
        view_lines(self.connection, self.store, self.manifest, names, constants=False)

    def span_files(self) -> set[tuple[date, str]]:
        return {(file.day, name) for name, file in self.manifest.stored.items() if file.category == "span"}

    def derive_calls(self, changed_days: set[date]) -> None:
        """Work out again the calls of every day that shares a trace with one whose spans changed."""
        manifest = self.manifest
        days = linked(manifest.trace_links, changed_days)
        for name in manifest.stored_names("work", days):
            if manifest.stored[name].is_from_spans:
                del manifest.stored[name]
        new_files = []
        for batch in manifest.batches("span", days):
            self.view(manifest.stored_names("span", linked(manifest.trace_links, batch)))
            self.connection.execute("create or replace temp view spans as from lines")
            resolve_spans(self.connection)
            SQL.run(self.connection, "calls_from_spans", days=batch)
            new_files += self.store_new_lines(is_from_spans=True)
        self.link_days("work", manifest.links, new_files)

    def link_days(self, category: str, links: dict[date, set[date]], new_files: list[str]) -> None:
        """Note which days now share a request id or a trace, so that each is read with the others."""
        every = self.manifest.stored_names(category)
        if len({self.manifest.stored[name].day for name in every}) < 2:
            return
        new = sorted(set(every).intersection(new_files))
        rounds = math.ceil(sum(self.manifest.stored[name].rows for name in new) / SORTED_IDS)
        for number in range(rounds):
            self.view(new)
            suspects = self.connection.sql(
                SQL.text("id_hashes"), params={"rounds": rounds, "round": number}
            ).pl()
            # With no earlier lines, only an id that repeats can link days. A sort finds those fastest.
            if new == every:
                hashes = suspects.to_series().sort()
                suspects = hashes.filter(hashes == hashes.shift()).to_frame()
            else:
                self.view(every)
            self.connection.register("suspects", suspects.to_arrow())
            for (days,) in SQL.run(self.connection, "linked_days").fetchall() if len(suspects) else ():
                link(links, days)

    def link_sessions(self, totalling: list[str]) -> None:
        """Likewise for the days of a session that one source adds up and another has call by call."""
        if totalling:
            self.view(self.manifest.stored_names("work"))
            for (days,) in SQL.run(self.connection, "linked_sessions", totalling=totalling).fetchall():
                link(self.manifest.links, days)

    def drop_withdrawn(self) -> None:
        """Write the files again without the lines of rows that were updated in their table."""
        if files := withdrawn_files(self.scratch):
            self.connection.read_parquet(
                [escape_glob(path) for path in files], hive_partitioning=False
            ).create_view("withdrawn")
            log_ids = self.connection.execute("select distinct log_id from withdrawn").fetchall()
            self.drop_marked({log_id for (log_id,) in log_ids}, "withdrawn_lines")

    def drop_marked(self, log_ids: set[int], script: str, **values: list[int]) -> None:
        """The script marks some lines of these logs, and gives their days and categories."""
        held = {
            name: (file.day, file.category)
            for name, file in self.manifest.stored.items()
            if not file.is_from_spans and log_ids.intersection(file.log_ids)
        }
        self.view(held)
        places = set(SQL.run(self.connection, script, **values).fetchall())
        if stale := [name for name, place in held.items() if place in places]:
            self.view(stale)
            SQL.run(self.connection, "kept_lines")
            self.store_new_lines()
        for name in stale:
            del self.manifest.stored[name]

    def drop_replaced(self, reread: set[int], overwritten: dict[int, int]) -> list[str]:
        """Write the files again without the lines that a correction or a new reading replaces, and say what changed."""
        if not reread and not overwritten:
            return []
        logs = self.manifest.logs
        values = {"reread": list(reread), "old_ids": list(overwritten), "new_ids": list(overwritten.values())}
        self.drop_marked({*reread, *overwritten, *overwritten.values()}, "replaced_lines", **values)

        names = {file.log_id: name for name, file in self.manifest.files.items()}
        gone, notes = set(reread), []
        for new_id, corrected, replaced, overlapped in SQL.run(self.connection, "rewritten_logs").fetchall():
            gone.update(corrected)
            logs[new_id].corrects += corrected
            if replaced:
                notes.append(f"{names[new_id]} was corrected. Stored lines replaced: {replaced:,}.")
            if overlapped:
                notes.append(
                    f"{names[new_id]} was written anew, with too little in common to be a correction. "
                    f"Stored calls kept from the times that it covers: {overlapped:,}."
                )
        # If their old content ever comes back, it has to be read again.
        for log_id in gone:
            logs.pop(log_id, None)
        for file in self.manifest.files.values():
            if file.log_id in gone:
                file.log_id = file.stamp = None
        return notes
