"""Bringing the store up to date with the log files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from tieout.connectors.logs.files import Block
from tieout.connectors.logs.parsing import parse_lines, resolve_spans
from tieout.connectors.sql import SqlFolder
from tieout.pipelines.database import view_parquet, working_connection
from tieout.pipelines.store.id_index import (
    DAY_SLOTS,
    add_run,
    hash_ranges,
    in_order,
    is_sound,
    on_several_days,
)
from tieout.pipelines.store.layout import move_durably, scratch_folder
from tieout.pipelines.store.line_writer import write_files
from tieout.pipelines.store.log_scan import LogScan, groups
from tieout.pipelines.store.manifest import (
    Manifest,
    linked,
    load_manifest,
    remove_unlisted_files,
    save_manifest,
    stored_paths,
)
from tieout.schemas.config.logs import LogSource
from tieout.schemas.logs import LogLines
from tieout.schemas.project import Project

SQL = SqlFolder(__file__)
MIXED_HASHERS = -1  # no release of DuckDB gives this, so stored hashes are never trusted again


@dataclass(frozen=True)
class LogSummary:
    files: int
    new_lines: int
    warnings: list[str]


def read_logs(project: Project, store: Path) -> LogSummary:
    """Store every line that is new. Nothing counts until the manifest is replaced, so a crash loses nothing."""
    with scratch_folder(store, "logs") as scratch, working_connection(scratch) as connection:
        manifest = load_manifest(store)
        shelves = LineStore(connection, store, scratch, manifest)
        scan = LogScan(project, manifest)
        spans_before = {name: manifest.stored[name] for name in manifest.stored_names("span")}
        sources = [(source, project.find_files(source.paths)) for source in project.config.logs]
        new_files: list[str] = []
        has_changed = False
        for source, paths in sources:
            for changed in groups(source, scan.changed_files(source, paths)):
                has_changed = True
                new_files += shelves.add(source, scan.new_blocks(source, changed))
        new_lines = sum(manifest.stored[name].rows for name in new_files)

        if has_changed:
            shelves.note_contents(new_files)
            shelves.link_days("work", manifest.links, new_files)
            shelves.link_days("span", manifest.trace_links, new_files)
            shelves.drop_replaced(scan.reread, scan.overwritten())
            spans = {name: manifest.stored[name] for name in manifest.stored_names("span")}
            shelves.trace({file.day for _, file in spans.items() ^ spans_before.items()})
            save_manifest(store, manifest)
        remove_unlisted_files(store, manifest)
        warnings = [warning(source, paths) for source, paths in sources if not scan.has_yielded(paths)]
        return LogSummary(len(scan.present), new_lines, warnings)


def warning(source: LogSource, paths: list[Path]) -> str:
    patterns = ", ".join(source.paths)
    if not paths:
        return f"No log file matches {patterns}. Paths are relative to the config."
    return (
        f"No call was found in {patterns}, read as {source.format} (files: {len(paths):,}). "
        "Check the source's `format` and `fields`: `tieout doctor` shows how its lines are understood."
    )


def view_lines(connection: DuckDBPyConnection, store: Path, manifest: Manifest, names: Iterable[str]) -> None:
    """Define `lines`, the rows of these parts."""
    view_parquet(connection, "stored_lines", stored_paths(store, names), LogLines)
    SQL.run(connection, "lines", hasher=manifest.hasher)


@dataclass
class LineStore:
    """The store's log lines, while the lock is held."""

    connection: DuckDBPyConnection
    store: Path
    scratch: Path
    manifest: Manifest

    def add(self, source: LogSource, blocks: Iterable[Block]) -> list[str]:
        """Parsing changes DuckDB's settings, so it has a database of its own."""
        with working_connection(self.scratch) as connection:
            parse_lines(connection, source, blocks)
            return replace(self, connection=connection).store_new_lines()

    def store_new_lines(self, *, is_from_spans: bool = False) -> list[str]:
        """Write the `new_lines` view as new parts, one or more for each day and category."""
        self.manifest.hasher = (
            self.hasher() if self.manifest.hasher in (None, self.hasher()) else MIXED_HASHERS
        )
        names = []
        for path, file in write_files(self.connection.sql(SQL.text("filed_lines")), self.scratch):
            name = f"{file.day}/{path.name}"
            [target] = stored_paths(self.store, [name])
            target.parent.mkdir(parents=True, exist_ok=True)
            move_durably(path, target)
            self.manifest.stored[name] = replace(file, is_from_spans=is_from_spans)
            names.append(name)
        return names

    def hasher(self) -> int:
        [(hasher,)] = self.connection.execute("select hasher()").fetchall()
        return int(hasher)

    def note_contents(self, new_files: list[str]) -> None:
        view_lines(self.connection, self.store, self.manifest, new_files)
        for log_id, days, has_yielded in SQL.run(self.connection, "log_contents").fetchall():
            self.manifest.logs[log_id].days.update(days)
            self.manifest.logs[log_id].has_yielded |= has_yielded

    def trace(self, changed_days: set[date]) -> None:
        """Work out again the calls of every day that shares a trace with one whose spans changed."""
        manifest = self.manifest
        days = linked(manifest.trace_links, changed_days)
        for name in manifest.stored_names("work", days):
            if manifest.stored[name].is_from_spans:
                del manifest.stored[name]
        new_files = []
        for batch in manifest.batches("span", days):
            whole_traces = manifest.stored_names("span", linked(manifest.trace_links, batch))
            view_lines(self.connection, self.store, manifest, whole_traces)
            self.connection.execute("create or replace temp view spans as from lines")
            resolve_spans(self.connection)
            SQL.run(self.connection, "traced_lines", days=batch)
            new_files += self.store_new_lines(is_from_spans=True)
        self.link_days("work", manifest.links, new_files)

    def link_days(self, category: str, links: dict[date, set[date]], new_files: list[str]) -> None:
        """Note which days now share a request id or a trace, so that each is read with the others."""
        connection, manifest = self.connection, self.manifest
        if not (new := [name for name in new_files if manifest.stored[name].category == category]):
            return
        hasher = self.hasher()
        runs = manifest.id_runs.setdefault(category, {})
        if not is_sound(self.store, runs, hasher):
            runs.clear()
            new = manifest.stored_names(category)
        earlier = list(runs)
        for lowest, highest in hash_ranges(sum(manifest.stored[name].rows for name in new)):
            view_lines(connection, self.store, manifest, new)
            values = {"day_slots": DAY_SLOTS, "lowest": lowest, "highest": highest}
            entries = in_order(connection.sql(SQL.text("id_entries"), params=values).pl())
            for days in self.days_sharing(category, on_several_days(self.store, earlier, entries)):
                for day in days:
                    links.setdefault(day, set()).update(set(days) - {day})
            add_run(self.store, self.scratch, runs, entries, hasher)

    def days_sharing(self, category: str, entries: pl.Series) -> list[list[date]]:
        if not (slots := set((entries % DAY_SLOTS).unique())):
            return []
        days = {
            file.day
            for file in self.manifest.stored.values()
            if (file.day - date.min).days % DAY_SLOTS in slots
        }
        view_lines(self.connection, self.store, self.manifest, self.manifest.stored_names(category, days))
        self.connection.register("suggested", entries.to_frame("entry").to_arrow())
        return [days for (days,) in SQL.run(self.connection, "linked_days", day_slots=DAY_SLOTS).fetchall()]

    def drop_replaced(self, reread: set[int], overwritten: dict[int, int]) -> None:
        """Write again, without them, the parts that hold lines which a correction or new settings replace."""
        if not reread and not overwritten:
            return
        logs = self.manifest.logs
        involved = logs.keys() & {*reread, *overwritten, *overwritten.values()}
        days = {day for log_id in involved for day in logs[log_id].days}
        as_read = {
            name for name, file in self.manifest.stored.items() if file.day in days and not file.is_from_spans
        }
        view_lines(self.connection, self.store, self.manifest, as_read)
        shelves = SQL.run(
            self.connection,
            "replaced_lines",
            reread=list(reread),
            old_ids=list(overwritten),
            new_ids=list(overwritten.values()),
        ).fetchall()
        stale = [
            name
            for day, category in shelves
            for name in self.manifest.stored_names(category, [day])
            if name in as_read
        ]
        if stale:
            view_lines(self.connection, self.store, self.manifest, stale)
            SQL.run(self.connection, "kept_lines")
            self.store_new_lines()
        for name in stale:
            del self.manifest.stored[name]

        # If their old content ever comes back, it has to be read again.
        corrected = {
            log_id for (log_id,) in self.connection.execute("select log_id from replaced").fetchall()
        }
        for log_id in corrected:
            logs.pop(log_id, None)
            if log_id in overwritten:
                logs[overwritten[log_id]].corrects.append(log_id)
                logs[overwritten[log_id]].days |= days
        for file in self.manifest.files.values():
            if file.log_id in corrected:
                file.log_id = file.stamp = None
