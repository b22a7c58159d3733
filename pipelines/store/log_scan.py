"""Telling what happened to each log file since the last run: it grew, was renamed, or was written anew."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tieout.connectors.copies import Refused, on_disk
from tieout.connectors.logs.files import CODECS, Block, LogReader, Position
from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.logs.query import BadQuery
from tieout.connectors.logs.reading import QueriedLog, open_log
from tieout.connectors.outages import Unreachable
from tieout.pipelines.store.layout import digest
from tieout.pipelines.store.manifest import Log, LogFile, Manifest
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import File, Project, RemoteFile

# Raise this when the log readers change what they store. Logs that still exist are then read again, and the
# stored lines of the others are kept.
READERS_VERSION = 10
# A file that has ended in mid-line for this long is no longer being written.
ABANDONED_AFTER_SECONDS = 3600
GROUP_BYTES = 256 << 20
PACKED_RATIO = 8  # about how much compression shrinks a log


def settings_of(source: LogSource) -> str:
    parsed = source.model_copy(update={"set": source.parsing_constants})
    settings = digest([source.name, parsed.model_dump(exclude={"paths"}, exclude_defaults=True)])
    return f"{settings}/{READERS_VERSION}"


def stamp(path: File, settings: str) -> str:
    if isinstance(path, RemoteFile):
        return f"{path.version} {settings}"
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {settings}"


def has_stamp(path: File, settings: str, expected: str | None) -> bool:
    try:
        return stamp(path, settings) == expected
    except OSError:
        return False


def is_abandoned(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > ABANDONED_AFTER_SECONDS


def groups(source: LogSource, paths: list[File]) -> Iterator[list[File]]:
    """The files to parse together. Lines that need their context are held in memory, so those go a few at a time."""
    start = size = 0
    for end, path in enumerate(paths, 1):
        if FORMATS[source.format].has_context:
            with suppress(OSError):
                name, stored = (
                    (path.name, path.stat().st_size) if isinstance(path, Path) else (path.url, path.size)
                )
                size += stored * (PACKED_RATIO if name.endswith(tuple(CODECS)) else 1)
        if size >= GROUP_BYTES or end == len(paths):
            yield paths[start:end]
            start, size = end, 0


class LogScan:
    """One pass over the files. It brings the manifest up to date as their new bytes are consumed."""

    def __init__(self, project: Project, manifest: Manifest) -> None:
        self.project = project
        self.manifest = manifest
        self.present: set[str] = set()
        self.failures: dict[str, str] = {}  # why a source could not be read, by its name
        self.reread: set[int] = set()  # logs read again from the start, whose stored lines have to go
        self.before: dict[int, Position] = {}  # how far earlier runs had read each log that this one opened
        self.unreadable: dict[str, list[str]] = defaultdict(list)  # the files that failed, by cause
        self.notes: list[str] = []
        self._queried: dict[str, File] = {}  # the files of sources that have a query, by name
        self._overwritten: dict[int, int] = {}
        self._outgrown: dict[int, int] = {}  # logs whose query has run again on more records, under a new id
        self._settings_in_use = {settings_of(source) for source in project.config.logs}
        self._by_head: dict[str, list[int]] = defaultdict(list)
        for log_id, log in manifest.logs.items():
            self._by_head[log.head].append(log_id)

    def keep_files(self, source: LogSource) -> None:
        """A source that cannot be listed has lost no file, and no later source may take one."""
        settings, logs = settings_of(source), self.manifest.logs
        files = self.manifest.files.items()
        self.present.update(
            name for name, file in files if file.log_id and logs[file.log_id].read_with == settings
        )

    def changed_files(self, source: LogSource, paths: Iterable[File]) -> list[File]:
        """A file that two sources match belongs to the first."""
        settings = settings_of(source)
        changed = []
        for path in paths:
            name = self.project.label(path)
            if name not in self.present:
                self.present.add(name)
                if source.query:
                    self._queried[name] = path
                known = self.manifest.files.get(name)
                if not (known and has_stamp(path, settings, known.stamp)):
                    changed.append(path)
        return changed

    def new_blocks(self, source: LogSource, paths: Iterable[File]) -> Iterator[Block]:
        settings = settings_of(source)
        folder_of = self.project.folder_finder(source.paths)
        for path, readable in on_disk(paths):
            name = self.project.label(path)
            file = self.manifest.files.setdefault(name, LogFile())
            file.stamp = file.problem = None
            try:
                stamp_before = stamp(path, settings)
                folder = folder_of(path)
                for block in self._read(readable(), stamp_before, name, file, settings, source):
                    yield block._replace(source_folder=folder)
            except Unreachable as error:
                self.failures.setdefault(source.name, str(error))
                if not isinstance(error, Refused):
                    return
            except FileNotFoundError:  # rotated away just now; the next run finds it under its new name
                self.present.discard(name)
            except OSError as error:
                log = self.manifest.logs.get(file.log_id or 0)
                line = log.position.newlines + 1 if log else 1
                file.problem = (line, f"the file cannot be read from here on: {error.strerror or error}")
                if isinstance(error, BadQuery):
                    self.failures.setdefault(source.name, f"Cannot read {name}: {str(error).rstrip('.')}.")
                else:
                    self.unreadable[str(error.strerror or error)].append(name)
        # A copy from before a log grew holds nothing new, and must not be read again.
        for file in self.manifest.files.values() if self._outgrown else ():
            while file.log_id in self._outgrown:
                file.log_id = self._outgrown[file.log_id]

    def has_yielded(self, source: LogSource, paths: Iterable[File]) -> bool:
        files = (self.manifest.files.get(self.project.label(path), LogFile()) for path in paths)
        table = self.manifest.tables.get(source.place)
        log_ids = (each.log_id for each in (table.days.values() if table else files))
        return any(self.manifest.logs[log_id].has_yielded for log_id in log_ids if log_id)

    def named_copies(self, source: LogSource, paths: list[File]) -> list[str]:
        """A copy adds nothing. But where a file's place says whose work it is, it may be no copy."""
        mapped = {*source.fields.values()}
        by_path = bool(re.search(r"(?i)\bfilename\b", source.query or ""))
        if not (by_path or mapped & {"$file", "$folder"}):
            return []
        folder_of = self.project.folder_finder(source.paths)
        places: dict[int, dict[tuple[str, ...], str]] = defaultdict(dict)
        for path in paths:
            name = self.project.label(path)
            log_id = self.manifest.files.get(name, LogFile()).log_id
            if log_id and self.manifest.logs[log_id].has_yielded:
                file_name = Path(name).name * ("$file" in mapped)
                place = (name * by_path, file_name, folder_of(path) * ("$folder" in mapped))
                places[log_id].setdefault(place, name)
        alike = [list(names.values()) for names in places.values() if len(names) > 1]
        return [
            f"{first} and {second} hold the same records, which count once, under one file's name (such files: "
            f"{sum(map(len, alike)):,}). If they are different tasks' work, give the records ids or times of their "
            "own. If one is a copy, keep it out of `paths`."
            for first, second, *_ in alike[:1]
        ]

    def overwritten(self) -> dict[int, int]:
        """Each log that another has taken the place of, and that no file holds any more, with that other."""
        held = {
            (file.log_id, file.size_read)
            for name, file in self.manifest.files.items()
            if name in self.present
        }
        logs = self.manifest.logs
        return {
            version: new
            for old, new in self._overwritten.items()
            if old not in self.reread and (old, logs[old].position.size) not in held
            for version in (old, *logs[old].corrects)
        }

    def _read(
        self, path: Path, stamp_before: str, name: str, file: LogFile, settings: str, source: LogSource
    ) -> Iterator[Block]:
        has_context = FORMATS[source.format].has_context
        with open_log(path, source.query, name) as reader:
            head = reader.head()
            known = self.manifest.logs.get(file.log_id or 0)
            is_short = reader.ending == "short"
            # Half of a file that is being written anew would pass for a correction of the whole.
            if (
                is_short
                and not is_abandoned(path)
                and (head is None or (known and not reader.skip_to(known.position)))
            ):
                return
            if head is None:
                file.size_read, file.stamp = 0, stamp_before
                file.problem = (1, "the file is cut off") if is_short else None
                return
            marks: list[str] = []
            if isinstance(reader, QueriedLog):
                marks = reader.marks()
                if original := self._original(name, head, marks, reader.end, settings):
                    file.log_id, file.size_read, file.stamp = original, reader.end.size, stamp_before
                    return
            log_id = self._identify(reader, head, file, settings)
            log = self.manifest.logs[log_id]
            log.marks = marks
            known_lines = log.position.newlines
            if not reader.skip_to(Position() if has_context else log.position):
                return  # replaced while we looked; the next run sees what it became
            if file.log_id is not None and file.log_id != log_id and not log.position.size:
                self._overwritten[file.log_id] = log_id
            former_id, file.log_id, file.size_read = file.log_id, log_id, log.position.size
            for first_line, lines in reader.blocks():
                yield Block(log_id, head, name, first_line, lines, known_lines)
                log.position, file.size_read = reader.position, reader.position.size
            log.position, file.size_read = reader.position, reader.position.size

        if former_id and not log.position.size:  # half of a first line takes no log's place
            file.log_id = former_id
            self._overwritten.pop(former_id, None)
        if not (reader.ends_mid_line or is_short):
            file.stamp = stamp_before
        elif is_abandoned(path):
            file.stamp, file.problem = stamp_before, (log.position.newlines + 1, "the last line is cut off")

    def _original(self, name: str, head: str, marks: list[str], end: Position, settings: str) -> int | None:
        """The longer log that this file is the start of. A query's rows cannot show that, as a sum's would differ."""
        files = self.manifest.files
        for log_id in self._by_head[head] if marks else ():
            log = self.manifest.logs[log_id]
            if log_id in self.reread or log.position.size <= end.size or log.marks[: len(marks)] != marks:
                continue
            holders = [
                other
                for other in self._queried
                if other in files
                and (files[other].log_id, files[other].size_read) == (log_id, log.position.size)
            ]
            if not holders:
                self.notes.append(
                    f"{name} begins as a longer log did whose file is gone. If it is a copy of part of that, "
                    "its query's totals may count twice."
                )
            others = (self._queried[other] for other in holders if other != name)
            for _, readable in on_disk(others) if log.read_with == settings else ():
                with suppress(OSError), LogReader(readable()) as longer:
                    if longer.skip_to(end):
                        return log_id
        return None

    def _identify(self, reader: LogReader, head: str, file: LogFile, settings: str) -> int:
        """The longest known log that this file begins with, or else a new one."""
        logs = self.manifest.logs
        candidates = sorted(self._by_head[head], key=lambda log_id: logs[log_id].position.size)
        prefixes = [log_id for log_id in candidates if reader.skip_to(logs[log_id].position)]
        alike = [log_id for log_id in prefixes if logs[log_id].read_with == settings]
        same = [log_id for log_id in alike if reader.can_resume(logs[log_id].position)]
        outdated = [
            log_id
            for log_id in prefixes
            if log_id not in same
            and (log_id in (file.log_id, *alike) or logs[log_id].read_with not in self._settings_in_use)
        ]
        if same and (not outdated or logs[same[-1]].position.size >= logs[outdated[-1]].position.size):
            log_id = same[-1]
            self.before.setdefault(log_id, logs[log_id].position)
        else:
            log_id = self.manifest.take_id()
            logs[log_id] = Log(head, settings)
            self._by_head[head].append(log_id)
            self.before[log_id] = Position()
            if outdated:
                self._succeed(outdated[-1], log_id)
        logs[log_id].corrects += [
            version for old in outdated if old not in self.reread for version in logs[old].corrects
        ]
        self.reread.update(outdated)
        self._outgrown |= {old: log_id for old in alike if old not in same}
        return log_id

    def _succeed(self, old: int, new: int) -> None:
        """A log that is read again keeps its place among the others."""
        manifest = self.manifest
        manifest.logs[new].first_id = manifest.first_seen(old)
        self.before[new] = manifest.logs[old].position
        if old in manifest.places:
            manifest.places[new] = manifest.places[old]

    def place_outcomes(self, log_id: int, last_line: int) -> None:
        """Undated outcomes that were appended to a log come after all that was read before."""
        manifest, before = self.manifest, self.before[log_id]
        places = manifest.places_of(log_id)
        if before.size and last_line > before.newlines and manifest.logs[log_id].position != before:
            places = [*places, (before.newlines + 1, manifest.take_id())]
        manifest.places[log_id] = places

    def unmatched(self) -> list[str]:
        """Files that were read and still exist, but that no source matches now."""
        return sorted(
            name
            for name, file in self.manifest.files.items()
            if file.log_id and name not in self.present and os.path.isfile(self.project.root / name)  # noqa: PTH113
        )
