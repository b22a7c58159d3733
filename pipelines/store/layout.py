"""Where things are kept, and how they are changed without ever being half written."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock


def locked(store: Path, name: str) -> FileLock:
    """The operating system lets go of this lock when its holder dies, so it is never stale."""
    return FileLock(store / f"{name}.lock", mode=0o660)


@contextmanager
def scratch_folder(store: Path, lock_name: str) -> Iterator[Path]:
    """Take a lock, and an empty folder that goes with it. What a crashed holder left there is cleared."""
    folder = store / f"{lock_name}.scratch"
    with locked(store, lock_name):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    """The caller holds the lock that covers `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")  # one name, so that the next write clears what a crash left
    try:
        draft.touch(mode=0o660)  # the data directory may be someone's own, and open to all
        draft.write_bytes(content)
        move_durably(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def move_durably(source: Path, target: Path) -> None:
    sync(source)
    source.replace(target)


def digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, default=str, sort_keys=True).encode())
