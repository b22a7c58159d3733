"""The warehouse file: patched as a copy, audited, and swapped in whole."""

import json
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from tieout.pipelines.database import working_connection
from tieout.pipelines.store.checksums import checksum
from tieout.pipelines.store.layout import locked, scratch_folder, sync
from tieout.pipelines.warehouse.ddl import blank_warehouse
from tieout.pipelines.warehouse.plan import Fingerprints, fingerprint, load_inputs, make_plan
from tieout.pipelines.warehouse.receipt import is_as_published, write_receipt
from tieout.pipelines.warehouse.stage import run_stages
from tieout.pipelines.warehouse.stages import STAGES
from tieout.schemas.project import Project


def publish(project: Project, store: Path, progress: Callable[[str], None]) -> bool:
    """Bring the warehouse up to date with the store, and say whether that changed it.

    The live file is copied and replaced, never written, so no analyst's connection can get in the way.
    """
    with scratch_folder(store, "logs") as scratch, locked(store, "bills"):
        inputs = load_inputs(project, store)
        new = fingerprint(inputs)
        old = built_from(project.warehouse) if is_as_published(store, project.warehouse) else {}
        if old == new:
            return False
        draft = scratch / "draft.duckdb"
        if old and old["whole"]["rules"] == new["whole"]["rules"]:
            shutil.copyfile(project.warehouse, draft)
        else:
            old = {}
            draft.write_bytes(blank_warehouse())
        plan = make_plan(old, new)
        with working_connection(scratch, draft) as connection, ThreadPoolExecutor(1) as pool:
            # A long history reaches the disk while the new days are worked out.
            syncing = pool.submit(sync, draft)
            progress("Reconciling")
            run_stages(STAGES, connection, inputs, plan, is_patch=bool(old))
            progress("Publishing")
            connection.execute("delete from publication")
            connection.execute("insert into publication values (?, ?)", [datetime.now(UTC), json.dumps(new)])
            connection.execute("checkpoint")
            syncing.result()
        swap_in(store, draft, project.warehouse)
        return True


def swap_in(store: Path, draft: Path, warehouse: Path) -> None:
    draft.chmod(0o440)  # an analyst who could write would leave a write-ahead log that outlives the swap
    with ThreadPoolExecutor(1) as pool:
        summing = pool.submit(checksum, draft)
        sync(draft)
        expected = summing.result()
    warehouse.with_name(f"{warehouse.name}.wal").unlink(missing_ok=True)
    draft.replace(warehouse)
    write_receipt(store, warehouse, expected)


def built_from(warehouse: Path) -> Fingerprints:
    """Nothing, for a file that is missing, damaged, or locked by somebody who may be writing to it."""
    try:
        with duckdb.connect(warehouse, read_only=True) as connection:
            [(stored,)] = connection.execute("select fingerprints from publication").fetchall()
        fingerprints: Fingerprints = json.loads(stored)
    except (duckdb.Error, ValueError):
        return {}
    return fingerprints
