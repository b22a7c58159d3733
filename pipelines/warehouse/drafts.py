"""The file that a run patches, and its swap with the live warehouse.

Copying the warehouse would make each night slower than the last. So the file that a swap replaces is kept as a spare,
and the next run writes over only those of its chunks that differ from the live one's.
"""

import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tieout.pipelines.store.layout import move_durably
from tieout.pipelines.warehouse.receipt import (
    CHUNK_BYTES,
    chunk_sums,
    proven_sums,
    receipt_path,
    write_receipt,
)


def spare_paths(store: Path) -> tuple[Path, Path]:
    """The spare's receipt, and the spare."""
    return store / "logs" / "previous", store / "logs" / "previous.duckdb"


def copy_warehouse(store: Path, warehouse: Path, sums: Sequence[str], draft: Path) -> None:
    """`sums` are the warehouse's own."""
    receipt, spare = spare_paths(store)
    spare_sums = proven_sums(receipt, spare)
    if not (spare_sums and is_unshared(spare)):
        spare.unlink(missing_ok=True)
        shutil.copyfile(warehouse, draft)
        return
    spare.replace(draft).chmod(0o640)
    current = set(enumerate(spare_sums))
    with warehouse.open("rb") as source, draft.open("r+b") as target:
        target.truncate(warehouse.stat().st_size)
        for number, _ in sorted(set(enumerate(sums)) - current):
            source.seek(target.seek(number * CHUNK_BYTES))
            target.write(source.read(CHUNK_BYTES))


def swap_in(store: Path, draft: Path, warehouse: Path) -> None:
    receipt, spare = spare_paths(store)
    sums, old_sums = chunk_sums(draft), proven_sums(receipt_path(store), warehouse)
    spare.unlink(missing_ok=True)
    if old_sums and is_on_own_disk(warehouse):
        with suppress(OSError):  # some file systems have no links
            spare.hardlink_to(warehouse)
    draft.chmod(0o440)  # an analyst who could write would leave a write-ahead log that outlives the swap
    warehouse.with_name(f"{warehouse.name}.wal").unlink(missing_ok=True)
    move_durably(draft, warehouse)
    write_receipt(receipt_path(store), warehouse, sums)
    if spare.exists():
        write_receipt(receipt, spare, old_sums)


def is_on_own_disk(file: Path) -> bool:
    """Only there can Linux tell that nobody has a file open: a shared folder may have readers on other machines."""
    return sys.platform == "linux" and os.major(file.stat().st_dev) != 0


def is_unshared(file: Path) -> bool:
    """An analyst or a backup may still be reading the spare, having opened or linked it as the warehouse."""
    if sys.platform != "linux" or not is_on_own_disk(file) or file.stat().st_nlink > 1:
        return False
    import fcntl

    try:
        with file.open("rb") as stream:
            fcntl.fcntl(
                stream, fcntl.F_SETSIG, signal.SIGURG
            )  # the usual signal of a broken lease would end the run
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # granted only to a file's sole user
    except OSError:
        return False
    return True
