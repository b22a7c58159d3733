"""How the first lines of some log files are understood. Nothing is stored, and no line's text is kept."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Any

from tieout.connectors.copies import on_disk
from tieout.connectors.logs.databases import numbered, open_table
from tieout.connectors.logs.files import Block, Position
from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.logs.parsing import open_lines
from tieout.connectors.logs.reading import open_log
from tieout.connectors.sql import SqlFolder
from tieout.pipelines.database import working_connection
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import File, Project

SQL = SqlFolder(__file__)
MAX_FILES = 20
MAX_LINES = 500  # of each file
MAX_DOWNLOAD = 256 << 20
STREAM_START = re.compile(rb'\{\s*"type":\s*"system",\s*"subtype"')


@dataclass(frozen=True)
class Sample:
    blocks: list[Block]
    unreadable: dict[File, str]


@dataclass(frozen=True)
class Preview:
    """The columns of sql/log_preview.sql."""

    kinds: dict[str, int]
    work: int
    with_usage: int
    with_model: int  # of those with usage
    with_task: int
    with_time: int
    first_at: datetime | None
    files_with_work: list[str]
    models: list[dict[str, Any]]
    rejections: list[dict[str, Any]]
    doubts: list[dict[str, Any]]
    results: list[str]
    examples: list[dict[str, Any]]
    filled: dict[str, int]
    labels: dict[str, list[str]]  # the values of each, built-in ones too, the commonest first

    @property
    def understood(self) -> int:
        return self.work + self.kinds.get("outcome", 0)

    @property
    def score(self) -> tuple[int, ...]:
        """Greater for the format that gets more out of the same lines."""
        return self.with_model, self.with_usage, self.with_time, self.understood, self.with_task

    def gains_on(self, other: "Preview") -> bool:
        """Whether it finds usage, models, tasks or times where the other finds none."""
        counts = ("with_usage", "with_model", "with_task", "with_time")
        return bool(self.with_usage) and any(
            getattr(self, name) and not getattr(other, name) for name in counts
        )


def sample_files(paths: Sequence[File], query: str | None, label: Callable[[File], str]) -> Sample:
    """The first lines of a few files, spread from the first path to the last."""
    picks = sorted({index * (len(paths) - 1) // (MAX_FILES - 1) for index in range(MAX_FILES) if paths})
    downloaded = accumulate((getattr(paths[index], "size", 0) for index in picks), initial=0)
    indexes = {
        paths[index]: index for index, size in zip(picks, downloaded, strict=False) if size < MAX_DOWNLOAD
    }
    sample = Sample([], {})
    for path, readable in on_disk(indexes):
        try:
            sample.blocks.extend(first_lines(indexes[path], readable(), query, label(path)))
        except OSError as error:
            sample.unreadable[path] = error.strerror or str(error)
    return sample


def first_lines(log_id: int, path: Path, query: str | None, filename: str) -> Iterator[Block]:
    with open_log(path, query, filename) as reader:
        reader.skip_to(Position())
        for first_line, lines in reader.blocks():
            # An Agent SDK's stream says what it used only at its end.
            is_stream = first_line > 1 or any(
                STREAM_START.match(line.as_buffer().to_pybytes()) for line in lines[:1]
            )
            yield Block(log_id, str(log_id), filename, first_line, lines if is_stream else lines[:MAX_LINES])
            if not is_stream:
                return


def sample_table(project: Project, source: LogSource) -> Sample:
    with open_table(project, source) as table:
        lines = numbered(iter(table.sample(MAX_LINES)), source.query, source.place)
        return Sample([Block(0, "0", source.place, first, texts) for first, texts in lines], {})


def preview(source: LogSource, sample: Sample) -> Preview:
    with tempfile.TemporaryDirectory() as scratch, working_connection(Path(scratch)) as connection:
        open_lines(connection, source, sample.blocks)
        [row] = SQL.run(connection, "log_preview").fetchall()
    return Preview(*row)


def best_format(sample: Sample) -> tuple[str, dict[str, Preview]]:
    """The format that gets the most out of the lines, and what each likely one gets."""
    lines = [line.as_buffer().to_pybytes() for block in sample.blocks for line in block.lines]
    signs = {name: re.compile(format.sign.encode()) for name, format in FORMATS.items()}
    likely = [name for name, sign in signs.items() if not sign.pattern or any(map(sign.search, lines))]
    sources = (LogSource.model_validate({"paths": ["sample"], "format": name}) for name in likely)
    previews: dict[str, Preview] = {source.format: preview(source, sample) for source in sources}
    return max(previews, key=lambda name: previews[name].score), previews
