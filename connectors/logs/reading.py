"""A log file's lines, through its source's query if it has one."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import xxhash

from tieout.connectors.logs.files import LogReader, Position, read_whole
from tieout.connectors.logs.query import Lines, prepared, run_query


def open_log(file: Path, query: str | None = None, filename: str = "") -> LogReader:
    """`filename` is what the query sees."""
    return QueriedLog(file, query, filename) if query else LogReader(file)


class QueriedLog(LogReader):
    """It is known by its records, as any log is, but gives its query's rows: all of them, or none.

    The query runs at once, so that one which fails has changed nothing.
    """

    def __init__(self, file: Path, query: str, filename: str) -> None:
        prepared(query)
        super().__init__(file)
        with self._stream:
            self._open = partial(io.BytesIO, read_whole(self._stream, "a file that a query reads"))
        self._start()
        self._rows = run_query(query, super().blocks(), filename)
        self.end, self._ends_mid_line = self.position, self.ends_mid_line
        self._start()

    def marks(self) -> list[str]:
        """Digests of its first 1, 2, 4, 8... records. A shorter copy's are the first few of them."""
        digest, marks = xxhash.xxh3_64(), []
        with self._open() as stream:
            records = filter(None, map(bytes.strip, io.BytesIO(stream.read(self.end.size))))
        for count, record in enumerate(records, 1):
            digest.update(record)
            if count.bit_count() == 1:
                marks.append(digest.hexdigest())
        return marks

    def can_resume(self, position: Position) -> bool:
        """A new record can change any row, as it does a sum."""
        return position.size == self.end.size

    def blocks(self) -> Iterator[Lines]:
        if self.position.size < self.end.size:
            yield from self._rows
        self.position, self.ends_mid_line = self.end, self._ends_mid_line
