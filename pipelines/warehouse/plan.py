"""What a publish has to do: the store's inputs by day, compared with those that the warehouse was built from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from tieout.connectors.days import days_from, start_of
from tieout.connectors.lookups import Sheet, read_sheets
from tieout.pipelines.store.bills import BillRecord, day_folder, load_records
from tieout.pipelines.store.layout import digest
from tieout.pipelines.store.manifest import UNDATED, Manifest, load_manifest
from tieout.pipelines.store.sources import known_sources
from tieout.pipelines.warehouse.routing import vouched_sources
from tieout.schemas.config import Config
from tieout.schemas.project import Project

RULES = ("connectors", "pipelines", "schemas")  # whole, since a list of files would miss one sooner or later

Fingerprints = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Inputs:
    """The store as it stands while its locks are held."""

    config: Config
    store: Path
    manifest: Manifest
    bills: Mapping[tuple[str, date], BillRecord]
    sheets: Sequence[Sheet]

    @property
    def undated_price_day(self) -> date:
        """Undated calls are priced as on the last day that has a logged line."""
        return max([self.config.start, *(file.day for file in self.manifest.stored.values())])

    @property
    def periods(self) -> list[set[date]]:
        """Runs of days that one bill line is for."""
        return [set(days_from(day, bill.last_day)) for (_, day), bill in self.bills.items() if bill.last_day]

    def bill_files(self, table: str, days: set[date]) -> list[Path]:
        return [
            day_folder(self.store, provider, day) / bill.files[table]
            for (provider, day), bill in self.bills.items()
            if day in days and table in bill.files
        ]


@dataclass(frozen=True)
class Plan:
    changed_days: set[date]  # loaded again from the store
    outcome_days: set[date]  # whose outcomes and rejected lines are loaded again
    rejected_days: set[date]  # whose rejected lines changed, which can change the cause of a gap


def load_inputs(project: Project, store: Path) -> Inputs:
    """Every provider-day from `start` to the last one pulled has a record, if only an empty one. No other has."""
    config = project.config
    stored = load_records(store, config.providers)
    records = {(provider, day): bill for (provider, day), bill in stored.items() if day >= config.start}
    last_day = max((day for _, day in records), default=None)
    days = days_from(config.start, last_day) if last_day else []
    empty = {(provider, day): BillRecord() for provider in config.providers for day in days}
    manifest = load_manifest(store)
    worked = {file.day for file in manifest.stored.values() if file.category == "work"}
    # On a day with nothing logged or billed, a watermark that moves is no reason to publish.
    idle = {
        (provider, day): replace(bill, covers_until=start_of(day))
        for (provider, day), bill in records.items()
        if bill.covers_until and not bill.files and day not in worked
    }
    return Inputs(config, store, manifest, empty | records | idle, read_sheets(project))


def fingerprint(inputs: Inputs) -> Fingerprints:
    manifest = inputs.manifest
    categories: dict[str, dict[date, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for name, file in sorted(manifest.stored.items()):
        categories[file.category][file.day].append(name)
    work = categories["work"]
    days: dict[date, list[Any]] = defaultdict(list)
    for day in list(work):
        days[day] += [work.get(other) for other in sorted(manifest.with_linked([day]))]
    if UNDATED in days:
        days[UNDATED].append(inputs.undated_price_day)
    for (provider, day), bill in sorted(inputs.bills.items()):
        missing_because = bill.problem if bill.billed_usd is None else None
        days[day].append(
            [
                provider,
                bill.billed_usd,
                bill.files,
                bill.covers_until,
                bill.is_presumed,
                bill.restatements,
                missing_because,
            ]
        )
        if bill.names_requests and UNDATED in work:  # an undated call can be on any day's bill, by its id
            days[day].append(work[UNDATED])
            days[UNDATED].append([provider, day, bill.files])
    for period in inputs.periods:
        for day in period:
            days[day].append([min(period), max(period)])
    if problems := [(name, file.problem) for name, file in sorted(manifest.files.items()) if file.problem]:
        categories["rejected"][UNDATED].append(problems)

    def by_day(values: Mapping[date, Any]) -> dict[str, str]:
        return {day.isoformat(): digest(value) for day, value in values.items()}

    statuses = [
        [key, bill.is_final, bill.problem, bill.has_failed, bill.notes]
        for key, bill in sorted(inputs.bills.items())
    ]
    return {
        "whole": {"rules": digest([rules_digest(), settings(inputs)]), "statuses": digest(statuses)},
        "days": by_day(days),
        "outcomes": by_day(categories["outcome"]),
        "rejected": by_day(categories["rejected"]),
    }


def settings(inputs: Inputs) -> dict[str, Any]:
    """The settings that figures depend on."""
    config = inputs.config
    sources = {
        name: source.model_dump(exclude={"paths"})
        for name, source in known_sources(config, inputs.manifest).items()
    }
    providers = {
        name: [provider.type, provider.discount, bool(provider.files)]
        for name, provider in config.providers.items()
    }
    used = {"start", "tags", "owners", "prices", "model_aliases", "tool_prices", "outcomes"}
    return config.model_dump(mode="json", include=used) | {
        "providers": providers,
        "sources": sources,
        "lookups": [vars(sheet) for sheet in inputs.sheets],
        "vouched": vouched_sources(config),
    }


@cache
def rules_digest() -> str:
    """A change to the code, or to the price list, means building the warehouse afresh."""
    root = Path(__file__).parents[2]
    sources = sorted(
        path for folder in RULES for path in (root / folder).rglob("*") if path.suffix in (".py", ".sql")
    )
    return digest(
        [
            *map(metadata.version, ("genai-prices", "duckdb")),
            *(path.read_text(encoding="utf-8") for path in sources),
        ]
    )


def make_plan(old: Fingerprints, new: Fingerprints) -> Plan:
    def differing(kind: str) -> set[date]:
        return {date.fromisoformat(day) for day, _ in old.get(kind, {}).items() ^ new[kind].items()}

    return Plan(differing("days"), differing("outcomes") | differing("rejected"), differing("rejected"))


def with_periods(days: set[date], periods: Sequence[set[date]]) -> set[date]:
    return days.union(*(period for period in periods if period & days))


def spread(days: set[date], reach: int) -> set[date]:
    return days | {
        day + timedelta(days=step) for day in days - {UNDATED} for step in range(-reach, reach + 1)
    }
