"""Proof that the warehouse is the file that was published. One that is damaged or edited must not be patched."""

from pathlib import Path

from tieout.pipelines.store.checksums import checksum, is_intact, is_suspect
from tieout.pipelines.store.layout import write_atomically


def write_receipt(store: Path, warehouse: Path) -> None:
    receipt = f"{checksum(warehouse)} {warehouse.stat().st_ctime_ns + 1}"
    write_atomically(store / "logs" / "published", receipt.encode())


def is_as_published(store: Path, warehouse: Path) -> bool:
    try:
        expected, since_ns = (store / "logs" / "published").read_bytes().decode().split()
        return not is_suspect(warehouse, int(since_ns)) or is_intact(warehouse, expected)
    except (FileNotFoundError, ValueError):
        return False
