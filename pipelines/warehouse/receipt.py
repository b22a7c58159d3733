"""Proof that a warehouse file is as it was published. One that is damaged or edited must not be patched."""

from pathlib import Path

from tieout.pipelines.store.checksums import checksum, is_suspect
from tieout.pipelines.store.layout import write_atomically


def write_receipt(store: Path, warehouse: Path, expected: str) -> None:
    write_atomically(store / "logs" / "published", f"{expected} {warehouse.stat().st_ctime_ns + 1}".encode())


def is_as_published(store: Path, warehouse: Path) -> bool:
    try:
        expected, since_ns = (store / "logs" / "published").read_bytes().decode().split()
        return not is_suspect(warehouse, int(since_ns)) or checksum(warehouse) == expected
    except (FileNotFoundError, ValueError):
        return False
