"""A whole run, with no Dagster in it: read the logs, pull the bills, publish."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

import duckdb

from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.days import days_from
from tieout.connectors.faults import BadReply, Rejected
from tieout.connectors.registry import connect
from tieout.pipelines.integrity import mend_store
from tieout.pipelines.store.bills import BillRecord, load_record, load_records, save_minutes, save_pull
from tieout.pipelines.store.logs import read_logs
from tieout.pipelines.store.minutes import Step, uncounted_steps
from tieout.pipelines.store.origins import account_of, origin_of
from tieout.pipelines.store.versions import open_store
from tieout.pipelines.warehouse.publish import publish
from tieout.pipelines.warehouse.routing import could_bill
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project

Records = dict[tuple[str, date], BillRecord]
Connect = Callable[[str], Connector]
# DuckDB raises the last two when a commit or a checkpoint finds the disk full.
DISK_ERRORS = (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)
MOST_NOTES = 10  # all of them are in daily_reconciliation.notes


@dataclass(frozen=True)
class Refresh:
    failures: dict[tuple[str, date], str]
    log_failures: dict[str, str]  # by the source's name
    log_files: int
    new_log_lines: int
    warnings: list[str]
    is_new: bool  # whether the warehouse was replaced


def check_access(project: Project, providers: Iterable[str], now: datetime) -> None:
    """Raise ConfigError for a missing key or bill file. No request is made."""
    for name in providers:
        connect(name, project, now)


def due_days(project: Project, now: datetime) -> dict[str, list[date]]:
    """Each provider's days that are missing, failed or not final, or were read with other files, settings or keys."""
    records = load_records(project.data_dir / "store", project.config.providers)
    days = days_from(project.config.start, now.astimezone(UTC).date())
    due = {}
    for name, provider in project.config.providers.items():
        origin = origin_of(project, name)
        own = {day: records.get((name, day), BillRecord()) for day in days}
        account = account_of(provider)
        accounts = {account, None}
        # A day whose account was not noted is taken to be of the same one as the days around it.
        if any(record.account not in accounts for record in own.values()):
            accounts.remove(None)
        due[name] = [
            day
            for day, record in own.items()
            if record.has_failed
            or record.awaits_names
            or record.origin != origin
            or (account and record.account not in accounts)
            or not (record.is_final or provider.files)
        ]
    return due


def refresh(
    project: Project, days: Mapping[str, Sequence[date]], now: datetime, progress: Callable[[str], None]
) -> Refresh:
    """Pull these provider-days, and publish whatever has changed. A day that fails holds up no other."""
    # One connector for a provider's days and its minutes: it knows what it has used of the rate limit.
    connector = cache(lambda name: connect(name, project, now))
    try:
        store = open_store(project.data_dir)
        mended = mend_store(
            project, store, lambda name, damaged: pull(project, store, name, damaged, now, connector)
        )
        with ThreadPoolExecutor(max(1, len(days))) as pool:
            pulls = [
                pool.submit(pull, project, store, name, sorted(days[name]), now, connector) for name in days
            ]
            progress("Reading logs")
            logs = read_logs(project, store)
            steps = uncounted_steps(store) if days else set()
            progress("Pulling bills")
            records = {key: record for pulled in pulls for key, record in pulled.result().items()}
            for changed in pool.map(
                lambda name: pull_minutes(project, store, name, steps, now, connector), days
            ):
                records |= changed
        is_new = publish(project, store, progress)
    except DISK_ERRORS as error:
        raise TieoutError(
            f"The data directory {project.data_dir} could not be used: {error}. The warehouse is as it was."
        ) from None
    except duckdb.OutOfMemoryException as error:
        detail = str(error).splitlines()[0]
        raise TieoutError(f"The run ran out of memory, so the warehouse is as it was. {detail}") from None
    failures = {key: record.problem or "" for key, record in records.items() if record.has_failed}
    notes = {f"{name}: {note}": None for (name, _), record in records.items() for note in record.notes}
    return Refresh(
        failures,
        logs.failures,
        logs.files,
        logs.new_lines,
        [*mended, *logs.warnings, *list(notes)[:MOST_NOTES]],
        is_new,
    )


def pull(
    project: Project, store: Path, name: str, days: Sequence[date], now: datetime, connector: Connect
) -> Records:
    if not days:
        return {}
    origin, account = origin_of(project, name), account_of(project.config.providers[name])
    results: Iterable[Bill | NoBill]
    try:
        results = connector(name).pull(days)
    except ConfigError as error:
        results = [NoBill(day, str(error), is_failure=True) for day in days]
    return {(name, result.day): save_pull(store, name, result, origin, now, account) for result in results}


def pull_minutes(
    project: Project, store: Path, name: str, steps: set[Step], now: datetime, connector: Connect
) -> Records:
    """Fetch usage by the minute for the days that need it. Returns their records, which say if that failed."""
    days = {day for day, provider, model in steps if could_bill(project.config, name, provider, model)}
    records = {day: load_record(store, name, day) for day in sorted(days)}
    due = [
        day
        for day, bill in records.items()
        if bill.billed_usd and not (bill.has_tried_minutes or bill.has_failed)
    ]
    changed: Records = {}
    for number, day in enumerate(due):
        try:
            changed[name, day] = save_minutes(
                store, name, day, connector(name).pull_minutes(day), records[day]
            )
        except TieoutError as error:
            struck = [day] if isinstance(error, BadReply | Rejected) else due[number:]
            for other in struck:
                problem = NoBill(other, f"Usage by the minute could not be read. {error}", is_failure=True)
                changed[name, other] = save_pull(store, name, problem, origin_of(project, name), now)
            if struck[-1] == due[-1]:
                break
    return changed
