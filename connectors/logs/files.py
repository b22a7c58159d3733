"""Log files as bytes: what is new in each, cut at line ends and handed to DuckDB in batches."""

import codecs
import io
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from tieout.connectors.logs.arrow_rows import PARQUET_MARK, parquet_batches, row_lines
from tieout.connectors.logs.csv_lines import as_json_lines
from tieout.connectors.logs.documents import OPENING, Ending, document_lines

BLOCK_BYTES = 512 << 10  # small enough to stay in the processor's cache while it is split and hashed
BATCH_BLOCKS = 8
HEAD_BYTES = 4 << 20  # of a first line. Stored digests depend on it
MAX_LINE_BYTES = 128 << 20
MAX_WHOLE_BYTES = 512 << 20  # of a file that has to be in memory all at once
OPENING_BYTES = 4096
CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
DAMAGED = "it is not valid JSON"
BARE_RETURN = re.compile(rb"\r[^\r]")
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
    lines: pa.StringArray
    known_lines: int = 0  # how many of the log's lines are stored already, and come only as context
    source_folder: str = ""


def suffixes(file: Path) -> list[str]:
    return [f".{part}" for part in file.name.lower().split(".")[1:]] or [""]


def unpacked(file: Path) -> BinaryIO:
    stream = file.open("rb")
    codec = CODECS.get(suffixes(file)[-1])
    return io.BufferedReader(pa.input_stream(stream, codec)) if codec else stream


def read_whole(stream: BinaryIO, what: str) -> bytes:
    """All of a stream that is at its start. One that knows its size is refused unread."""
    if stream.seekable():
        refuse_size(stream.seek(0, io.SEEK_END), what)
        stream.seek(0)
    return joined(iter(partial(stream.read, BLOCK_BYTES), b""), what)


def joined(parts: Iterable[bytes], what: str) -> bytes:
    whole = io.BytesIO()
    for part in parts:
        refuse_size(whole.tell() + len(part), what)
        whole.write(part)
    return whole.getvalue()


def refuse_size(size: int, what: str) -> None:
    if size > MAX_WHOLE_BYTES:
        raise OSError(f"{what} may hold at most {MAX_WHOLE_BYTES >> 20} MB. Split it")


class LogReader:
    """One open log, as JSON Lines. Any other container is turned into them whole.

    Its suffixes say how it is compressed, and whether it is CSV. Its first bytes tell Parquet and JSON documents.
    """

    def __init__(self, file: Path) -> None:
        self._open: Callable[[], BinaryIO] = partial(unpacked, file)
        self._csv_lines: list[bytes] = []
        self.ending: Ending = "whole"  # of a container
        if (lines := self._converted(file)) is not None:
            self._open = partial(io.BytesIO, lines)
        self._start()

    def _converted(self, file: Path) -> bytes | None:
        with self._open() as stream:
            if {".csv", ".tsv"}.intersection(suffixes(file)):
                lines, self._csv_lines = as_json_lines(stream)
                return lines
            opening = stream.read(OPENING_BYTES)
        if opening.startswith(PARQUET_MARK):
            with self._open() as stream:
                content = read_whole(stream, "a Parquet file")
            if not content.endswith(PARQUET_MARK, len(PARQUET_MARK)):
                self.ending = "short"
                return b""
            return joined(row_lines(parquet_batches(content)), "a Parquet file, as JSON,")
        if OPENING.match(opening):
            with self._open() as stream:
                lines, self.ending = document_lines(read_whole(stream, "a JSON array or document"))
            if self.ending == "damaged" and not lines:
                raise OSError(DAMAGED)
            return lines
        return None

    def _start(self) -> None:
        self._stream = self._open()
        self._hash = xxhash.xxh3_128()
        self.position = Position()
        self.ends_mid_line = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def head(self) -> str | None:
        """A digest of the first line, which stays the same as the log grows or is renamed. None if it is empty."""
        with self._open() as stream:
            while line := stream.readline(HEAD_BYTES):
                if text := line.removeprefix(codecs.BOM_UTF8).strip():
                    return xxhash.xxh3_64_hexdigest(text)
        return None

    def can_resume(self, position: Position) -> bool:
        """Whether what was read of this log up to there still stands."""
        return True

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

    def blocks(self) -> Iterator[tuple[int, pa.StringArray]]:
        """The rest of the log, with the number of each block's first line. A half-written last line waits."""
        while content := self._stream.read(BLOCK_BYTES):
            last_start = content.rfind(b"\n") + 1
            content += self._stream.readline(last_start + MAX_LINE_BYTES + 1 - len(content))
            if len(content) - last_start - content.endswith(b"\n") > MAX_LINE_BYTES:
                first_line, lines = self._advance(content)
                while not content.endswith(b"\n") and (content := self._stream.readline(BLOCK_BYTES)):
                    self._advance(content)
                yield first_line, pa.concat_arrays([lines[:-1], split_lines(OVERLONG)])
            elif content.endswith(b"\n"):
                yield self._advance(content)
            elif BARE_RETURN.search(content, last_start) and not is_whole(content[last_start:]):
                if last_start:
                    yield self._advance(content[:last_start])
                raise OSError("its lines end in CR alone. End them in LF, as with tr '\\r' '\\n'")
            else:
                self.ends_mid_line = not is_whole(content[last_start:])
                yield self._advance(content[:last_start] if self.ends_mid_line else content)
                return
        if self.ending == "damaged":
            raise OSError(DAMAGED)

    def _advance(self, content: bytes) -> tuple[int, pa.StringArray]:
        before = self.position
        lines = split_lines(content if before.size else content.removeprefix(codecs.BOM_UTF8))
        newlines = len(lines) - (len(lines) > 0 and not content.endswith(b"\n"))
        self._hash.update(content)
        self.position = Position(
            before.size + len(content), before.newlines + newlines, self._hash.hexdigest()
        )
        if self._csv_lines:
            lines = split_lines(b"".join(self._csv_lines[before.newlines : self.position.newlines]))
        return before.newlines + 1, lines


def is_whole(line: bytes) -> bool:
    try:
        json.loads(line.strip() or b"{}")
    except (ValueError, RecursionError):
        return False
    return True


def split_lines(content: bytes) -> pa.StringArray:
    """Each line with its line end, not copied. The JSON parser checks that it is UTF-8."""
    offsets = array("i", accumulate(map(len, io.BytesIO(content)), initial=0))
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(content))


def line_stream(blocks: Iterable[Block]) -> pa.RecordBatchReader:
    """A row per line. Small files share a batch, and only a few batches are in memory at once."""

    def batches() -> Iterator[pa.RecordBatch]:
        waiting: list[Block] = []
        size = 0
        for block in blocks:
            waiting.append(block)
            size += block.lines.nbytes
            if size >= BLOCK_BYTES * BATCH_BLOCKS:
                yield as_batch(waiting)
                waiting, size = [], 0
        if waiting:
            yield as_batch(waiting)

    empty = Block(0, "", "", 1, split_lines(b""))
    return pa.RecordBatchReader.from_batches(as_batch([empty]).schema, batches())


def as_batch(blocks: list[Block]) -> pa.RecordBatch:
    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array([getattr(block, name) for block in blocks], kind)

    text = pa.concat_arrays(
        block.lines.cast(pa.string_view()) for block in blocks
    )  # views, so no text is copied
    starts = pa.array(accumulate((len(block.lines) for block in blocks), initial=0), pa.int32())
    owner = pc.list_parent_indices(pa.ListArray.from_arrays(starts, text))
    line_offset = pc.subtract(column("first_line", pa.int64()), starts[:-1])
    return pa.record_batch(
        {
            "log_id": column("log_id", pa.int64()).take(owner),
            "log_head": pa.DictionaryArray.from_arrays(owner, column("log_head", pa.string())),
            "source_file": pa.DictionaryArray.from_arrays(owner, column("source_file", pa.string())),
            "source_folder": pa.DictionaryArray.from_arrays(owner, column("source_folder", pa.string())),
            "source_line": pc.add(pa.arange(0, len(owner)), line_offset.take(owner)),
            "known_lines": column("known_lines", pa.int64()).take(owner),
            "text": text,
        }
    )
