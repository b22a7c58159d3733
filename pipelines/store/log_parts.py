"""A stream of log lines, sorted into Parquet files that each hold one shelf of one day.

DuckDB's partitioned `copy` does the same in several times the time and memory.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyRelation

from tieout.pipelines.store.checksums import checksum
from tieout.pipelines.store.manifest import Part

PART_ROWS = 1 << 17
SMALL_ROWS = PART_ROWS // 8  # smaller files are joined, or logs that mix their days would leave thousands
BATCHES = 8  # to a part, because each of DuckDB's threads holds some
SHELF_KEY = ["filed_day", "shelf"]
UNIQUE = {
    "key_hash",
    "request_id",
    "span_id",
    "parent_span_id",
}  # too varied for an encoding or a range to help


def write_parts(rows: DuckDBPyRelation, folder: Path) -> Iterator[tuple[Path, Part]]:
    """Only a part's worth of rows is in memory at a time."""
    batches = iter(rows.to_arrow_reader(PART_ROWS // BATCHES))
    small: dict[tuple[date, str], list[tuple[Path, Part]]] = defaultdict(list)
    while some := list(islice(batches, BATCHES)):
        for lines in by_shelf(pa.Table.from_batches(some)):
            path, part = write_part(lines, folder)
            if part.rows >= SMALL_ROWS:
                yield path, part
                continue
            waiting = small[part.day, part.shelf]
            waiting.append((path, part))
            if sum(part.rows for _, part in waiting) >= PART_ROWS:
                yield join_parts(small.pop((part.day, part.shelf)), folder)
    yield from (join_parts(waiting, folder) for waiting in small.values())


def by_shelf(lines: pa.Table) -> list[pa.Table]:
    places = lines.select(SHELF_KEY).append_column("row", pa.arange(0, len(lines)))
    rows = (
        places.group_by(SHELF_KEY, use_threads=False)
        .aggregate([("row", "list")])["row_list"]
        .combine_chunks()
    )
    if len(rows) > 1:
        # Most columns of most logs are empty, and need no reordering.
        columns = [each if each.null_count == len(each) else each.take(rows.values) for each in lines.columns]
        lines = pa.table(columns, schema=lines.schema)
    return [lines[start:end] for start, end in pairwise(rows.offsets.to_pylist())]


def write_part(lines: pa.Table, folder: Path) -> tuple[Path, Part]:
    day, shelf = (lines[name][0].as_py() for name in SHELF_KEY)
    path = folder / f"{shelf}-{uuid.uuid4().hex}.parquet"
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
        write_statistics=list(types),
        write_batch_size=SMALL_ROWS,
        max_rows_per_page=PART_ROWS,
        store_schema=False,
    )
    return path, Part(day, shelf, len(lines), checksum(path))


def join_parts(parts: list[tuple[Path, Part]], folder: Path) -> tuple[Path, Part]:
    if len(parts) == 1:
        return parts[0]
    joined = write_part(pa.concat_tables(pq.ParquetFile(path).read() for path, _ in parts), folder)
    for path, _ in parts:
        path.unlink()
    return joined
