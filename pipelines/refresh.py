"""A whole run, with no Dagster in it: read the logs, pull the bills, publish."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb

from tieout.connectors.bill import Bill, NoBill
from tieout.connectors.registry import connect
from tieout.pipelines.store.bills import BillRecord, load_records, save_pull
from tieout.pipelines.store.layout import digest, open_store
from tieout.pipelines.store.log_scan import stamp
from tieout.pipelines.store.logs import read_logs
from tieout.pipelines.warehouse.plan import days_between
from tieout.pipelines.warehouse.publish import publish
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project


@dataclass(frozen=True)
class Refresh:
    failures: dict[tuple[str, date], str]
    log_files: int
    new_log_lines: int
    warnings: list[str]
    is_new: bool  # whether the warehouse was replaced


def check_access(project: Project, providers: Iterable[str], now: datetime) -> None:
    """Raise ConfigError for a missing key or bill file. No request is made."""
    for name in providers:
        connect(name, project, now)


def due_days(project: Project, now: datetime) -> dict[str, list[date]]:
    """Each provider's days that are missing, failed or not final, or were read with other files or settings."""
    records = load_records(project.data_dir / "store", project.config.providers)
    days = days_between(project.config.start, now.astimezone(UTC).date())
    due = {}
    for name, provider in project.config.providers.items():
        origin = origin_of(project, name)
        own = {day: records.get((name, day), BillRecord()) for day in days}
        due[name] = [
            day
            for day, record in own.items()
            if record.has_failed or record.origin != origin or not (record.is_final or provider.files)
        ]
    return due


def origin_of(project: Project, name: str) -> str:
    """A digest of what decides a provider's bills, but for the provider itself: its settings and its files."""
    provider = project.config.providers[name]
    settings = provider.model_dump(exclude={"base_url", "key_env", "discount"}, exclude_defaults=True)
    return digest(
        [settings, [(project.label(path), stamp(path, "")) for path in project.find_files(provider.files)]]
    )


def refresh(
    project: Project, days: Mapping[str, Sequence[date]], now: datetime, progress: Callable[[str], None]
) -> Refresh:
    """Pull these provider-days, and publish whatever has changed. A day that fails holds up no other."""
    try:
        store = open_store(project.data_dir)
        with ThreadPoolExecutor(max(1, len(days))) as pool:
            pulls = [
                pool.submit(pull, project, store, name, sorted(asked), now)
                for name, asked in days.items()
                if asked
            ]
            progress("Reading logs")
            logs = read_logs(project, store)
            progress("Pulling bills")
            failures = {key: reason for pulled in pulls for key, reason in pulled.result().items()}
        is_new = publish(project, store, progress)
    except (OSError, duckdb.IOException) as error:
        raise TieoutError(
            f"The data directory {project.data_dir} could not be used: {error}. The warehouse is as it was."
        ) from None
    return Refresh(failures, logs.files, logs.new_lines, logs.warnings, is_new)


def pull(
    project: Project, store: Path, name: str, days: Sequence[date], now: datetime
) -> dict[tuple[str, date], str]:
    origin = origin_of(project, name)
    results: Iterable[Bill | NoBill]
    try:
        results = connect(name, project, now).pull(days)
    except ConfigError as error:
        results = [NoBill(day, str(error), is_failure=True) for day in days]
    records = ((result.day, save_pull(store, name, result, origin, now)) for result in results)
    return {(name, day): record.problem or "" for day, record in records if record.has_failed}
