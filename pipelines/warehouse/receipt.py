"""Proof that a warehouse file is as it was published. One that is damaged or edited must not be patched."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import xxhash

from tieout.pipelines.store.checksums import is_suspect
from tieout.pipelines.store.layout import write_atomically

CHUNK_BYTES = 1 << 18  # one of DuckDB's blocks
SHARE_BYTES = 1 << 26  # for a thread at a time


def receipt_path(store: Path) -> Path:
    return store / "logs" / "published"


def chunk_sums(file: Path) -> list[str]:
    with ThreadPoolExecutor(4) as pool:
        shares = pool.map(partial(share_sums, file), range(0, file.stat().st_size, SHARE_BYTES))
        return list(chain.from_iterable(shares))


def share_sums(file: Path, start: int) -> list[str]:
    with file.open("rb", buffering=0) as stream:
        stream.seek(start)
        chunks = (stream.read(CHUNK_BYTES) for _ in range(SHARE_BYTES // CHUNK_BYTES))
        return [xxhash.xxh3_64_hexdigest(chunk) for chunk in chunks if chunk]


def write_receipt(receipt: Path, file: Path, sums: Sequence[str]) -> None:
    write_atomically(receipt, " ".join([str(file.stat().st_ctime_ns + 1), *sums]).encode())


def proven_sums(receipt: Path, file: Path) -> list[str]:
    """The checksum of each chunk of the file, or none if it is not as its receipt says."""
    try:
        since_ns, *sums = receipt.read_bytes().decode().split()
        return sums if not is_suspect(file, int(since_ns)) or chunk_sums(file) == sums else []
    except (FileNotFoundError, ValueError):
        return []
