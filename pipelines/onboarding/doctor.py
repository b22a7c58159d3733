"""Checks to make before the first night. They use the real connectors and readers, and store nothing."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from tieout.connectors.bill import Bill, NoBill
from tieout.connectors.days import days_from
from tieout.connectors.registry import connect
from tieout.pipelines.onboarding.checkups import Checkup, Finding, misconfigured, ok, warning
from tieout.pipelines.onboarding.doctor_logs import check_sources
from tieout.pipelines.onboarding.doctor_names import check_lookups, check_names
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days, dollars, plural

TRIAL_DAY_AGE = timedelta(days=2)  # old enough for every provider to have reported it


def check_project(project: Project, now: datetime) -> Iterator[Checkup]:
    yield Checkup(str(project.config_path), list(check_config(project, now.date())))
    bills: dict[str, list[Bill]] = {name: [] for name in project.config.providers}
    with ThreadPoolExecutor() as pool:
        yield from pool.map(
            lambda name: Checkup(f"providers.{name}", list(check_provider(project, name, now, bills[name]))),
            bills,
        )
    if unmatched := list(check_names(project.config, bills)):
        yield Checkup("keys, scopes and tags", unmatched)
    labels: dict[str, set[str]] = {}
    yield from check_sources(project, now.date(), labels)
    if project.config.lookups:
        yield Checkup("lookups", list(check_lookups(project, bills, labels)))


def check_config(project: Project, today: date) -> Iterator[Finding]:
    config = project.config
    if config.start > today:
        yield misconfigured(
            f"`start` is {config.start}, which is after today (UTC). Set it to today or earlier."
        )
    else:
        yield ok(f"The settings are valid, and cover {plural((today - config.start).days + 1, 'day')}.")

    nearest = next(path for path in (project.data_dir, *project.data_dir.parents) if os.path.lexists(path))
    if os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir():
        yield ok(f"Data goes to {project.data_dir}.")
    else:
        yield misconfigured(f"{nearest} is not a folder that this user can write to. Change `data_dir`.")

    if not config.providers and not config.logs:
        yield misconfigured("There is nothing to read. Add a [providers.NAME] or a [[logs]].")
    elif not config.providers:
        yield warning("There is no provider, so every cost will be an estimate at list price.")
    elif not config.logs:
        yield warning("There is no [[logs]], so only tagged spend will reach a task.")


def check_provider(project: Project, name: str, now: datetime, bills: list[Bill]) -> Iterator[Finding]:
    """Files are read in full. An API is asked for one day, which proves the key's scope for each report.

    What was read is added to `bills`.
    """
    has_files = bool(project.config.providers[name].files)
    days = days_from(project.config.start, now.date()) if has_files else [now.date() - TRIAL_DAY_AGE]
    try:
        with TemporaryDirectory() as scratch:  # for copies of the files in a bucket
            trial = replace(project, config=project.config.model_copy(update={"data_dir": Path(scratch)}))
            results = list(connect(name, trial, now).pull(days))
    except ConfigError as error:
        yield misconfigured(str(error).removeprefix(f"providers.{name}: "))
        return

    bills += [result for result in results if isinstance(result, Bill)]
    if bills:
        billed = sum((line["billed_usd"] for bill in bills for line in bill.lines), Decimal(0))
        source = "The files are readable" if has_files else "The key works"
        yield ok(f"{source}: {dollars(billed)} billed on {describe_days(bill.day for bill in bills)}.")

    unserved: dict[tuple[str, bool], list[date]] = {}
    for result in results:
        if isinstance(result, NoBill):
            unserved.setdefault((result.reason, result.is_failure), []).append(result.day)
    for (reason, is_failure), struck in unserved.items():
        yield Finding("failed" if is_failure else "warning", f"{describe_days(struck)}: {reason}")
