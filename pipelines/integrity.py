"""Finding damaged files in the store before a run relies on them, and mending them."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import polars as pl

from tieout.connectors.logs.files import Position
from tieout.pipelines.store.bills import (
    LOST,
    BillRecord,
    day_folder,
    is_whole,
    load_record,
    load_records,
    remove_unlisted,
)
from tieout.pipelines.store.checksums import copies, is_intact, is_suspect, mend_sealed
from tieout.pipelines.store.layout import locked, scratch_folder
from tieout.pipelines.store.logs import store_changes
from tieout.pipelines.store.manifest import (
    Manifest,
    StoredFile,
    load_manifest,
    manifest_path,
    save_manifest,
    stored_paths,
)
from tieout.pipelines.store.table_scan import has_damaged_hashes
from tieout.pipelines.store.versions import open_store
from tieout.pipelines.warehouse.plan import rules_digest
from tieout.pipelines.warehouse.receipt import is_as_published
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days

Pull = Callable[[str, Sequence[date]], object]
WAY_OUT = (
    "The warehouse is kept as it was. {cure}, or restore the data directory from a backup, and run again. "
    "To go on without what was lost, run `tieout run --accept-loss`."
)


def mend_store(project: Project, store: Path, pull: Pull) -> list[str]:
    """Returns a warning for each thing that was mended. Raises TieoutError if something cannot be."""
    with scratch_folder(store, "logs") as scratch, last_check(project, store) as since_ns:
        warnings = mend_logs(project, store, scratch, since_ns)
        for provider, days in damaged_bills(project, store, since_ns).items():
            pull(provider, days)
            require_whole_bills(store, provider, days)
            warnings.append(
                f"{provider}, {describe_days(days)}: the stored bill was damaged, and was pulled again."
            )
        return warnings


def drop_damaged(project: Project) -> list[str]:
    """Drop the damaged bills, which makes their days due, and the log lines that cannot be read again."""
    store = open_store(project.data_dir)
    with scratch_folder(store, "logs") as scratch:
        warnings = mend_logs(project, store, scratch, since_ns=0, may_lose=True)
        for provider, days in damaged_bills(project, store, since_ns=0).items():
            with locked(store, "bills"):
                for day in days:
                    shutil.rmtree(day_folder(store, provider, day))
            warnings.append(f"{provider}, {describe_days(days)}: the damaged bill was dropped.")
        return warnings


@contextmanager
def last_check(project: Project, store: Path) -> Iterator[int]:
    """When the last check that passed began, by the disk's clock. Zero if this run will read every file anyway."""
    marker, draft = store / "checked", store / "checking"
    rules = rules_digest().encode()
    draft.write_bytes(rules)
    try:
        is_patch = (
            is_as_published(store, project.warehouse) and marker.exists() and marker.read_bytes() == rules
        )
        since_ns = marker.stat().st_mtime_ns if is_patch else 0
        marker.unlink(missing_ok=True)  # damage that a full check found must be found again
        yield since_ns
        draft.replace(marker)
    finally:
        draft.unlink(missing_ok=True)


def mend_logs(
    project: Project, store: Path, scratch: Path, since_ns: int, may_lose: bool = False
) -> list[str]:
    mend_sealed(manifest_path(store))
    if not (
        manifest_path(store).exists() or project.warehouse.exists() or any(store.glob("logs/*/*.parquet"))
    ):
        save_manifest(store, Manifest())
    manifest = load_manifest(store)
    damaged = damaged_lines(store, manifest, since_ns)
    if not (damaged or (may_lose and has_damaged_hashes(store, manifest))):
        return []
    damaged = damaged_lines(store, manifest, since_ns=0)  # mending copies lines out of other files
    # The ordinary read takes a log from its start when it seems to have been read with other settings.
    needs = {name: set(file.log_ids) for name, file in damaged.items() if not file.is_from_spans}
    for log_id, log in manifest.logs.items():
        if any(log_id in log_ids or not log_ids for log_ids in needs.values()):
            log.read_with = ""
    for log_file in manifest.files.values():
        log_file.stamp = None
    before = set(store.glob("logs/*/*.parquet"))
    read = store_changes(project, store, scratch, manifest, dropped=damaged, may_lose=may_lose)
    lost = sorted(
        name
        for name, log_ids in needs.items()
        if (log_ids - read.reread if log_ids else has_fewer_lines(store, manifest, damaged[name]))
    )
    lost_days = describe_days({damaged[name].day for name in lost})
    if lost and (read.failures or not may_lose):
        for path in set(store.glob("logs/*/*.parquet")) - before:
            path.unlink()
        if causes := " ".join(read.failures.values()):
            raise TieoutError(
                f"Stored log lines of {lost_days} are damaged, and mending them needs every source. {causes}"
            )
        raise TieoutError(
            f"Stored log lines of {lost_days} are damaged or missing, as in {stored_paths(store, lost)[0]}, and the "
            f"log files no longer hold them all. {WAY_OUT.format(cure='Put those log files back')}"
        )
    save_manifest(store, manifest)
    days = describe_days({file.day for file in damaged.values()})
    outcome = f"some of {lost_days} are lost" if lost else "were read again"
    return [f"Stored log lines of {days} were damaged, and {outcome}."] * bool(damaged) + read.losses


def has_fewer_lines(store: Path, mended: Manifest, damaged: StoredFile) -> bool:
    """For a file whose logs are not known: whether its day and category now lack any of the lines that they had."""
    saved, place = load_manifest(store), (damaged.category, [damaged.day])
    positions = {saved.first_seen(log_id): log.position for log_id, log in saved.logs.items()}
    # Lines that were logged since must not make up for lost ones.
    last_lines = {
        log_id: position.newlines
        for log_id, log in mended.logs.items()
        if (position := positions.get(mended.first_seen(log_id), Position())) != log.position
    }
    had = sum(
        saved.stored[name].rows for name in saved.stored_names(*place) if not saved.stored[name].is_from_spans
    )
    names = [name for name in mended.stored_names(*place) if not mended.stored[name].is_from_spans]
    return had > sum(
        line <= last_lines.get(log_id, line)
        for path in stored_paths(store, names)
        for log_id, line in pl.read_parquet(path, columns=["log_id", "source_line"]).iter_rows()
    )


def damaged_lines(store: Path, manifest: Manifest, since_ns: int) -> dict[str, StoredFile]:
    files = zip(manifest.stored.items(), stored_paths(store, manifest.stored), strict=True)
    return {
        name: file
        for (name, file), path in files
        if is_suspect(path, since_ns) and not is_intact(path, file.checksum)
    }


def damaged_bills(project: Project, store: Path, since_ns: int) -> dict[str, list[date]]:
    def is_damaged(folder: Path, record: BillRecord) -> bool:
        files = [*copies(folder / "bill.json"), *(folder / name for name in record.checksums)]
        if record is not LOST and not any(is_suspect(path, since_ns) for path in files):
            return False
        mend_sealed(folder / "bill.json")
        if not is_whole(folder, record):
            return True
        remove_unlisted(folder, record)  # if the run that wrote the record was killed before it could
        return False

    damaged: dict[str, list[date]] = {}
    with locked(store, "bills"):
        for (provider, day), record in load_records(store, project.config.providers).items():
            if is_damaged(day_folder(store, provider, day), record):
                damaged.setdefault(provider, []).append(day)
    return damaged


def require_whole_bills(store: Path, provider: str, days: Sequence[date]) -> None:
    with locked(store, "bills"):
        records = {day: load_record(store, provider, day) for day in days}
        left = [day for day in days if not is_whole(day_folder(store, provider, day), records[day])]
    if left:
        reason = records[left[0]].has_failed and records[left[0]] is not LOST and records[left[0]].problem
        raise TieoutError(
            f"The stored bill of {provider} for {describe_days(left)} is damaged, in "
            f"{day_folder(store, provider, left[0])}, and could not be pulled again. {f'{reason} ' if reason else ''}"
            + WAY_OUT.format(cure="Make sure that the provider or its bill files have those days")
        )
