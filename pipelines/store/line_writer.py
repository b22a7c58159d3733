"""A stream of log lines, sorted into Parquet files that each hold one category of one day.

DuckDB's partitioned `copy` does the same in several times the time and memory.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyRelation

from tieout.pipelines.store.checksums import checksum
from tieout.pipelines.store.manifest import StoredFile

FILE_ROWS = 1 << 17
SMALL_ROWS = FILE_ROWS // 8  # smaller files are joined, or logs that mix their days would leave thousands
BATCHES = 8  # to a file, because each of DuckDB's threads holds some
PLACE = ["filed_day", "category"]
# Too varied for an encoding or a range to help.
UNIQUE = {"key_hash", "request_id", "span_id", "parent_span_id"}


def write_files(rows: DuckDBPyRelation, folder: Path) -> Iterator[tuple[Path, StoredFile]]:
    """Only a file's worth of rows is in memory at a time."""
    # Arrow's own pool hands its pages back between files and has to clear them again, which is a tenth of a read.
    pa.set_memory_pool(pa.system_memory_pool())
    batches = iter(rows.to_arrow_reader(FILE_ROWS // BATCHES))
    small: dict[tuple[date, str], list[tuple[Path, StoredFile]]] = defaultdict(list)
    while places := by_place(islice(batches, BATCHES)):
        for (day, category), parts in places.items():
            lines = pa.concat_tables(parts, promote_options="default")
            path, file = write_file(lines.drop_columns("category"), day, category, folder)
            if file.rows >= SMALL_ROWS:
                yield path, file
                continue
            waiting = small[day, category]
            waiting.append((path, file))
            if sum(file.rows for _, file in waiting) >= FILE_ROWS:
                yield join_files(small.pop((day, category)), folder)
    yield from (join_files(waiting, folder) for waiting in small.values())


def by_place(batches: Iterable[pa.RecordBatch]) -> dict[tuple[date, str], list[pa.Table]]:
    """Each batch is sorted as it comes, while it is still in the processor's cache."""
    parts = defaultdict(list)
    for lines in map(filled, map(pa.table, batches)):
        places = lines.select(PLACE).append_column("row", pa.arange(0, len(lines)))
        groups = places.group_by(PLACE, use_threads=False).aggregate([("row", "list")])
        rows = groups["row_list"].combine_chunks()
        if len(rows) > 1:
            lines = lines.take(rows.values)
        keys = zip(*(groups[name].to_pylist() for name in PLACE), strict=True)
        for place, (start, end) in zip(keys, pairwise(rows.offsets.to_pylist()), strict=True):
            parts[place].append(lines[start:end])
    return parts


def filled(lines: pa.Table) -> pa.Table:
    """Most columns of most logs are empty, and cost almost as much to write and read as full ones."""
    return lines.select([name for name in lines.column_names if lines[name].null_count < len(lines)])


def write_file(lines: pa.Table, day: date, category: str, folder: Path) -> tuple[Path, StoredFile]:
    lines = filled(lines)
    path = folder / f"{category}-{uuid.uuid4().hex}.parquet"
    # These encodings leave little for compression to gain.
    types = {field.name: field.type for field in lines.schema if field.name not in UNIQUE}
    pq.write_table(
        lines,
        path,
        compression="none",
        use_dictionary=[name for name, kind in types.items() if kind in (pa.string(), pa.date32())],
        column_encoding={
            name: "DELTA_BINARY_PACKED"
            for name, kind in types.items()
            if kind in (pa.int64(), pa.timestamp("us"))
        },
        write_statistics=[name for name, kind in types.items() if kind != pa.string()],
        write_batch_size=SMALL_ROWS,
        max_rows_per_page=FILE_ROWS,
        store_schema=False,
    )
    return path, StoredFile(
        day, category, len(lines), checksum(path), tuple(lines["log_id"].unique().to_pylist())
    )


def join_files(files: list[tuple[Path, StoredFile]], folder: Path) -> tuple[Path, StoredFile]:
    if len(files) == 1:
        return files[0]
    _, first = files[0]
    lines = pa.concat_tables((pq.ParquetFile(path).read() for path, _ in files), promote_options="default")
    joined = write_file(lines, first.day, first.category, folder)
    for path, _ in files:
        path.unlink()
    return joined
