"""Where a source's lines come from: a file in any container, or typed rows, through its query if it has one."""

import io
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from tieout.connectors.logs.arrow_rows import row_lines
from tieout.connectors.logs.files import Block, File, LogReader, Position, read_whole, split_lines
from tieout.connectors.logs.query import Lines, prepared, run_query


def open_log(file: File, query: str | None = None, filename: str = "") -> LogReader:
    """`filename` is what the query sees."""
    return QueriedLog(file, query, filename) if query else LogReader(file)


class QueriedLog(LogReader):
    """It is known by its records, as any log is, but gives its query's rows: all of them, or none.

    The query runs at once, so that one which fails has changed nothing.
    """

    def __init__(self, file: File, query: str, filename: str) -> None:
        prepared(query)
        super().__init__(file)
        with self._stream:
            self._open = partial(io.BytesIO, read_whole(self._stream, "a file that a query reads"))
        self._start()
        self._rows = run_query(query, super().blocks(), filename)
        self._end, self._ends_mid_line = self.position, self.ends_mid_line
        self._start()

    def can_resume(self, position: Position) -> bool:
        """A new record can change any row, as it does a sum."""
        return position.size == self._end.size

    def blocks(self) -> Iterator[Lines]:
        if self.position.size < self._end.size:
            yield from self._rows
        self.position, self.ends_mid_line = self._end, self._ends_mid_line


def row_blocks(batches: Iterable[pa.RecordBatch], like: Block, query: str | None = None) -> Iterator[Block]:
    """Typed rows as blocks of the log that `like` names, numbered from its first line. A query sees them all."""

    def lines() -> Iterator[Lines]:
        first = 1
        for texts in map(split_lines, row_lines(batches)):
            yield first, texts
            first += len(texts)

    for first, texts in run_query(query, lines(), like.source_file) if query else lines():
        yield like._replace(first_line=like.first_line + first - 1, lines=texts)
