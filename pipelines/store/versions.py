"""The store's format version, and the steps that bring an earlier store up to it.

A new optional column needs no step. A step may be killed anywhere and run again, also on a store that is past it.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq

from tieout.pipelines.store.checksums import copies, is_intact, save_sealed, unseal
from tieout.pipelines.store.layout import locked, write_atomically
from tieout.pipelines.store.manifest import load_manifest, manifest_path
from tieout.schemas.errors import TieoutError


def to_format_2(store: Path) -> None:
    """The index of ids goes. The manifest gets new names, the readers' version and each stored file's logs."""
    path = manifest_path(store)
    old = json.loads(next(filter(None, map(unseal, copies(path))), b"{}"))
    if not old and any([*store.glob("logs/manifest.*"), *store.glob("logs/*/*.parquet")]):
        load_manifest(store)  # raises, which leaves this step for when the manifest is restored
    shutil.rmtree(store / "logs" / "ids", ignore_errors=True)
    if "parts" not in old:
        return
    for log in old["logs"].values():
        log["read_with"] = f"{log.pop('settings')}/1"
    for file in old["files"].values():
        file["stamp"] = file["stamp"] and f"{file['stamp']}/1"
    for name, file in old["parts"].items():
        file["category"], file["is_from_spans"] = file.pop("shelf"), file.pop("is_traced")
        if is_intact(path.parent / name, file["checksum"]):
            file["log_ids"] = pq.ParquetFile(path.parent / name).read(["log_id"])[0].unique().to_pylist()
    kept = {name: old[name] for name in ("hasher", "next_log_id", "logs", "files", "links", "trace_links")}
    save_sealed(path, json.dumps(kept | {"stored": old["parts"]}).encode())


UPGRADES: list[Callable[[Path], None]] = [to_format_2]
FORMAT_VERSION = len(UPGRADES) + 1


def open_store(data_dir: Path) -> Path:
    """The store's folder, made or upgraded if need be."""
    data_dir.mkdir(mode=0o770, parents=True, exist_ok=True)
    store = data_dir / "store"
    store.mkdir(mode=0o770, exist_ok=True)
    marker = store / "format.json"
    with locked(store, "format"):
        try:
            state = json.loads(marker.read_bytes())
            version, reached = int(state["version"]), int(state.get("upgrading_from", state["version"]))
        except (FileNotFoundError, ValueError, KeyError):
            version = reached = 1
        if version > FORMAT_VERSION:
            raise TieoutError(
                f"{store} has format {version}, and this tieout reads up to {FORMAT_VERSION}. Upgrade tieout."
            )
        if reached < FORMAT_VERSION:
            # The version goes up first, so that no earlier tieout opens a store that is half upgraded.
            write_atomically(
                marker, json.dumps({"version": FORMAT_VERSION, "upgrading_from": reached}).encode()
            )
            with locked(store, "logs"), locked(store, "bills"):
                for upgrade in UPGRADES[reached - 1 :]:
                    upgrade(store)
            write_atomically(marker, json.dumps({"version": FORMAT_VERSION}).encode())
    return store
