"""Log files as bytes: what is new in each, cut at line ends and handed to DuckDB in batches."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from tieout.connectors.logs.tables import as_json_lines

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 128 << 20
OVERLONG = b"\0overlong"  # stands in for a line past the limit; found.sql rejects it by name


@dataclass(frozen=True)
class Position:
    """How much of a log has been read, in uncompressed bytes, and proof of what those bytes were."""

    size: int = 0
    newlines: int = 0
    checksum: str = ""


class Block(NamedTuple):
    """Whole lines of one log."""

    log_id: int
    log_head: str
    source_file: str
    first_line: int
    content: bytes
    known_lines: int = 0  # how many of the log's lines are stored already, and come only as context


class LogReader:
    """One open log. Its suffixes say how it is compressed, and whether it is CSV."""

    def __init__(self, path: Path) -> None:
        self._source: Path | pa.Buffer = path
        if {".csv", ".tsv"}.intersection(suffix.lower() for suffix in path.suffixes):
            with pa.input_stream(path) as table:
                self._source = pa.py_buffer(as_json_lines(table))
        self._start()

    def _start(self) -> None:
        self._stream = io.BufferedReader(pa.input_stream(self._source))
        self._hash = xxhash.xxh3_128()
        self.position = Position()
        self.ends_mid_line = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def head(self) -> str | None:
        """A digest of the first line, which stays the same as the log grows or is renamed. None if it is empty."""
        with io.BufferedReader(pa.input_stream(self._source)) as stream:
            while line := stream.readline(BLOCK_BYTES):
                if text := line.removeprefix(codecs.BOM_UTF8).strip():
                    return xxhash.xxh3_64_hexdigest(text)
        return None

    def skip_to(self, position: Position) -> bool:
        """Move over what was read before, and say whether it is still the same."""
        if position.size < self.position.size:
            self._stream.close()
            self._start()
        left = position.size - self.position.size
        while left and (content := self._stream.read(min(left, BLOCK_BYTES))):
            self._hash.update(content)
            left -= len(content)
        self.position = position
        return not position.size or (not left and self._hash.hexdigest() == position.checksum)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """The rest of the log, with the number of each block's first line. A half-written last line waits."""
        while content := self._stream.read(BLOCK_BYTES):
            last_line = self._stream.readline(MAX_LINE_BYTES)
            if len(last_line) == MAX_LINE_BYTES and not last_line.endswith(b"\n"):
                yield self._advance(content + last_line)[0], content[: content.rfind(b"\n") + 1] + OVERLONG
                self._skip_line()
                continue
            content += last_line
            if content.endswith(b"\n"):
                yield self._advance(content)
                continue
            last_start = content.rfind(b"\n") + 1
            self.ends_mid_line = not is_whole(content[last_start:])
            yield self._advance(content[:last_start] if self.ends_mid_line else content)
            return

    def _skip_line(self) -> None:
        while (content := self._stream.readline(BLOCK_BYTES)) and not self._advance(content)[1].endswith(
            b"\n"
        ):
            pass

    def _advance(self, content: bytes) -> tuple[int, bytes]:
        before = self.position
        self._hash.update(content)
        self.position = Position(
            before.size + len(content), before.newlines + content.count(b"\n"), self._hash.hexdigest()
        )
        return before.newlines + 1, content if before.size else content.removeprefix(codecs.BOM_UTF8)


def is_whole(line: bytes) -> bool:
    try:
        json.loads(line.strip() or b"{}")
    except (ValueError, RecursionError):
        return False
    return True


def line_stream(blocks: Iterable[Block]) -> pa.RecordBatchReader:
    """A row per line. Small files share a batch, and only a few batches are in memory at once."""

    def batches() -> Iterator[pa.RecordBatch]:
        waiting: list[Block] = []
        size = 0
        for block in blocks:
            waiting.append(block)
            size += len(block.content)
            if size >= BLOCK_BYTES:
                yield split_lines(waiting)
                waiting, size = [], 0
        if waiting:
            yield split_lines(waiting)

    return pa.RecordBatchReader.from_batches(split_lines([]).schema, batches())


def split_lines(blocks: list[Block]) -> pa.RecordBatch:
    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array([getattr(block, name) for block in blocks], kind)

    lines = pc.split_pattern(column("content", pa.binary()), b"\n")
    owner = pc.list_parent_indices(lines)
    line_offset = pc.subtract(column("first_line", pa.int64()), lines.offsets[:-1])
    return pa.record_batch(
        {
            "log_id": column("log_id", pa.int64()).take(owner),
            "log_head": pa.DictionaryArray.from_arrays(owner, column("log_head", pa.string())),
            "source_file": pa.DictionaryArray.from_arrays(owner, column("source_file", pa.string())),
            "source_line": pc.add(pa.arange(0, len(owner)), line_offset.take(owner)),
            "known_lines": column("known_lines", pa.int64()).take(owner),
            # Not checked as UTF-8 here: the JSON parser does that, line by line.
            "text": lines.flatten().view(pa.string()),
        }
    )
