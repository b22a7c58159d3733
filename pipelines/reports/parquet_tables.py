"""The warehouse's tables and views as Parquet files, for BI tools and dbt."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import ConstantExpression, DuckDBPyConnection

from tieout.pipelines.store.layout import sync
from tieout.schemas.errors import ConfigError
from tieout.schemas.metrics import VIEWS
from tieout.schemas.warehouse import TABLES

MARK = "tieout_table"  # a key in a file's metadata, which names its table
LAST = "publication"  # its file is there only while all the others are
NAMES = [*(name for name in TABLES | VIEWS if name != LAST), LAST]


def files_in(folder: Path) -> list[Path]:
    return [folder / f"{name}.parquet" for name in NAMES]


def write_tables(warehouse: DuckDBPyConnection, scratch: Path, folder: Path) -> None:
    """Every earlier file goes before any new one comes, so a crash can leave files missing but never mixed."""
    earlier = [path for path in folder.glob("*.parquet") if is_exported(path)]
    for path in files_in(folder):
        if path.exists() and path not in earlier:
            raise ConfigError(
                f"{path} is not from an export, so nothing was written. Move it, or name another folder."
            )
    for draft in files_in(scratch):
        options = f"format parquet, kv_metadata {{{MARK}: '{draft.stem}'}}"
        warehouse.execute(f"copy {draft.stem} to {ConstantExpression(str(draft))} ({options})")
        sync(draft)
    for path in sorted(earlier, key=lambda path: path.stem != LAST):
        path.unlink()
    for draft in files_in(scratch):
        draft.replace(folder / draft.name)


def is_exported(path: Path) -> bool:
    """A copy that somebody gave another name is theirs."""
    try:
        metadata = pq.read_metadata(path).metadata or {}
    except (OSError, pa.ArrowException):
        return False
    return bool(metadata.get(MARK.encode()) == os.fsencode(path.stem))
