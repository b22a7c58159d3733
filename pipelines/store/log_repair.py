"""Writing damaged parts again, from the log files that they were read from."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from tieout.connectors.logs.files import Block, LogReader, Position
from tieout.connectors.logs.parsing import parse_lines
from tieout.connectors.sql import SqlFolder
from tieout.pipelines.store.log_scan import settings_of
from tieout.pipelines.store.logs import LineStore, view_lines
from tieout.pipelines.store.manifest import Log, Manifest
from tieout.schemas.project import Project

SQL = SqlFolder(__file__)


def reread_parts(project: Project, shelves: LineStore, damaged: Collection[str]) -> set[date]:
    """Replace these parts in the manifest, unsaved. Returns the days that now have more or fewer lines than before."""
    manifest, connection = shelves.manifest, shelves.connection
    broken = [manifest.stored[name] for name in damaged]
    struck = {(file.day, file.category) for file in broken if not file.is_from_spans}
    old = [
        name
        for name, file in manifest.stored.items()
        if (file.day, file.category) in struck and not file.is_from_spans
    ]
    before = rows_by_shelf(manifest, old)

    new = []
    if struck:
        view_lines(connection, shelves.store, manifest, set(old) - set(damaged))
        connection.execute(
            "create temp table reread_lines as select * exclude (key_hash, filed_day) from lines limit 0"
        )
        for source in project.config.logs:
            logs = {
                log_id: log for log_id, log in manifest.logs.items() if log.settings == settings_of(source)
            }
            done = connection.execute("select distinct log_id from reread_lines").fetchall()
            wanted = {log_id: log for log_id, log in logs.items() if (log_id,) not in done}
            parse_lines(connection, source, blocks_as_read(project, project.find_files(source.paths), wanted))
            SQL.run(connection, "reread_lines", shelves=[f"{day} {category}" for day, category in struck])
        SQL.run(connection, "mended_lines")
        new = shelves.store_new_lines()
    for name in {*old, *damaged}:
        del manifest.stored[name]
    shelves.trace({file.day for file in broken if file.is_from_spans or file.category == "span"})
    return {day for (day, _), _ in before.items() ^ rows_by_shelf(manifest, new).items()}


def rows_by_shelf(manifest: Manifest, names: Iterable[str]) -> Counter[tuple[date, str]]:
    rows: Counter[tuple[date, str]] = Counter()
    for file in (manifest.stored[name] for name in names):
        rows[file.day, file.category] += file.rows
    return rows


def blocks_as_read(project: Project, paths: Iterable[Path], logs: dict[int, Log]) -> Iterator[Block]:
    """Each of these logs that some file still begins with, once, and only as far as it had been read."""
    waiting: dict[str | None, dict[int, Log]] = defaultdict(dict)
    for log_id, log in logs.items():
        waiting[log.head][log_id] = log
    for path in paths:
        with suppress(OSError), LogReader(path) as reader:
            candidates = waiting[reader.head()]
            for log_id, log in list(candidates.items()):
                if log.position.size and reader.skip_to(log.position):
                    del candidates[log_id]
                    reader.skip_to(Position())
                    for first_line, lines in reader.blocks(end=log.position.size):
                        yield Block(log_id, log.head, project.label(path), first_line, lines)
