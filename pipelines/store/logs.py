"""Bringing the store up to date with the log files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from tieout.connectors.logs.labels import MARKS
from tieout.connectors.outages import Unreachable
from tieout.connectors.places import find_files
from tieout.connectors.sql import SqlFolder
from tieout.pipelines.database import working_connection
from tieout.pipelines.store.layout import scratch_folder
from tieout.pipelines.store.lines import LineStore
from tieout.pipelines.store.log_scan import LogScan, groups
from tieout.pipelines.store.manifest import (
    Manifest,
    load_manifest,
    remove_unlisted_files,
    save_manifest,
)
from tieout.pipelines.store.sources import note_sources, totalling_sources
from tieout.pipelines.store.table_scan import TableScan, follow_renames
from tieout.schemas.config.labels import MAX_DAILY_VALUES
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import File, Project
from tieout.schemas.wording import plural

SQL = SqlFolder(__file__)
MOST_CAUSES = 10  # of unreadable files, in a run's warnings. rejected_lines has them all


@dataclass(frozen=True)
class LogSummary:
    files: int
    new_lines: int
    warnings: list[str]
    has_changed: bool
    reread: set[int]  # the logs that were read again from their start
    failures: dict[str, str]  # why a source could not be read, by its name
    losses: list[str]  # a warning for each day of a table whose deleted rows were given up


def read_logs(project: Project, store: Path) -> LogSummary:
    """Store every line that is new. Nothing counts until the manifest is replaced, so a crash loses nothing."""
    with scratch_folder(store, "logs") as scratch:
        manifest = load_manifest(store)
        summary = store_changes(project, store, scratch, manifest)
        if summary.has_changed:
            save_manifest(store, manifest)
        remove_unlisted_files(store, manifest)
        return summary


def store_changes(
    project: Project,
    store: Path,
    scratch: Path,
    manifest: Manifest,
    dropped: Collection[str] = (),
    may_lose: bool = False,
) -> LogSummary:
    """Bring the manifest up to date, unsaved, and leave the `dropped` stored files out of it."""
    with working_connection(scratch) as connection:
        lines = LineStore(connection, store, scratch, manifest)
        scan = LogScan(project, manifest)
        spans_before = lines.span_files()
        stale_days = {file.day for file in map(manifest.stored.pop, dropped) if file.is_from_spans}
        new_files: list[str] = []
        has_changed = note_sources(project.config, store, manifest) or bool(dropped)
        warnings, losses = [], []
        follow_renames(project, manifest)
        found: list[tuple[LogSource, list[File]]] = []
        restored: set[int] = set()
        for source in project.config.logs:
            try:
                if source.table:
                    table = TableScan(project, source, store, scratch, manifest, may_lose)
                    new_files += lines.add_rows(table)
                    warnings += table.commit(scan.before)
                    has_changed |= bool(table.days)
                    losses += table.losses
                    restored |= table.restored
                    found.append((source, []))
                    continue
                found.append((source, paths := find_files(project, source.paths)))
                for changed in groups(source, scan.changed_files(source, paths)):
                    has_changed = True
                    new_files += lines.add(source, scan.new_blocks(source, changed))
            except Unreachable as error:
                scan.failures[source.name] = str(error)
                scan.keep_files(source)
        new_lines = sum(manifest.stored[name].rows for name in new_files)

        if has_changed:
            lines.view(new_files)
            warnings += label_warnings(connection)
            for (log_id,) in SQL.run(connection, "yielding_logs").fetchall():
                manifest.logs[log_id].has_yielded = True
            for log_id, last_line in SQL.run(connection, "undated_outcomes").fetchall():
                scan.place_outcomes(log_id, last_line)
            lines.link_days("work", manifest.links, new_files)
            lines.link_days("span", manifest.trace_links, new_files)
            lines.drop_withdrawn()
            warnings += lines.drop_replaced(scan.reread, scan.overwritten())
            lines.derive_calls(stale_days | {day for day, _ in lines.span_files() ^ spans_before})
            lines.link_sessions(totalling_sources(project.config, manifest))
    warnings += scan.notes[:MOST_CAUSES]
    warnings += [
        f"Cannot read {names[0]} (such files: {len(names):,}): {cause.removesuffix('.')}. What was stored is kept."
        for cause, names in list(scan.unreadable.items())[:MOST_CAUSES]
    ]
    warnings += [
        warning(source, paths)
        for source, paths in found
        if not (source.name in scan.failures or scan.has_yielded(source, paths))
    ]
    warnings += [note for source, paths in found for note in scan.named_copies(source, paths)]
    if unmatched := scan.unmatched():
        warnings.append(
            f"No source matches {unmatched[0]} now (such files: {len(unmatched):,}), but what was read from it still "
            f"counts. To forget it, and every deleted log too, delete {store / 'logs'} and the warehouse."
        )
    return LogSummary(
        len(scan.present), new_lines, warnings, has_changed, scan.reread | restored, scan.failures, losses
    )


def warning(source: LogSource, paths: list[File]) -> str:
    if source.paths and not paths:
        return f"No log file matches {source.place}. Paths are relative to the config."
    files = f" (files: {len(paths):,})" if paths else ""
    return (
        f"No call was found in {source.place}, read as {source.format}{files}. "
        "Check the source's `format` and `fields`: `tieout doctor` shows how its lines are understood."
    )


def label_warnings(connection: DuckDBPyConnection) -> list[str]:
    odd = SQL.run(connection, "odd_labels", marks=list(MARKS), max_values=MAX_DAILY_VALUES).fetchall()
    return [
        f"The label {name} is kept as {mark} on {plural(count, 'new line')}, because {MARKS[mark]}."
        if mark
        else f"The label {name} has {count:,} values in one day, and the limit is {MAX_DAILY_VALUES:,}. They are "
        "kept, but make runs slow and the warehouse large. Leave out a label that differs from call to call."
        for name, mark, count in odd
    ]
