"""Telling that a stored file is still as it was written."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import xxhash
from pydantic import TypeAdapter

from tieout.pipelines.store.layout import write_atomically

Record = TypeVar("Record")
ROTATION_DAYS = 30


def checksum(path: Path) -> str:
    hasher = xxhash.xxh3_64()
    with path.open("rb") as file:
        while content := file.read(1 << 20):
            hasher.update(content)
    return hasher.hexdigest()


def is_intact(path: Path, expected: str) -> bool:
    return path.exists() and checksum(path) == expected


def is_suspect(path: Path, since_ns: int) -> bool:
    """Whether a file is gone, or has been touched since a time. No program can set its ctime back.

    A disk that decays touches nothing, so each file also has its turn once in ROTATION_DAYS.
    """
    try:
        status = path.stat()
    except FileNotFoundError:
        return True
    turn = xxhash.xxh3_64_intdigest(f"{path.parent.name}/{path.name}".encode())
    return status.st_ctime_ns >= since_ns or (turn + datetime.now(UTC).toordinal()) % ROTATION_DAYS == 0


def copies(path: Path) -> tuple[Path, Path]:
    """A record cannot be worked out again, so it is kept twice."""
    return path, path.with_suffix(".spare")


def seal(members: bytes) -> bytes:
    """A JSON object whose first member is the checksum of the others."""
    return b'{"checksum":"%s",%s' % (xxhash.xxh3_64_hexdigest(members).encode(), members)


def unseal(path: Path) -> bytes | None:
    content = path.read_bytes() if path.exists() else b""
    return content if content == seal(content.partition(b",")[2]) else None


def save_sealed(path: Path, content: bytes) -> None:
    """The spare is written first. Replacing `path` is what commits."""
    for copy in reversed(copies(path)):
        write_atomically(copy, seal(content.removeprefix(b"{")))


def load_sealed(path: Path, adapter: TypeAdapter[Record]) -> Record | None:
    """None if both copies are missing or damaged."""
    content = next(filter(None, map(unseal, copies(path))), None)
    return adapter.validate_json(content) if content else None


def mend_sealed(path: Path) -> None:
    """Make both copies the same as the first that is intact. The caller holds the lock that covers them."""
    contents = {copy: unseal(copy) for copy in copies(path)}
    good = next(filter(None, contents.values()), None)
    for copy, content in contents.items():
        if good and content != good:
            write_atomically(copy, good)
