"""Downloads that overlap, counted once.

Two downloads of one day may be copies, an earlier and a later look, or different filters on the account.
So the choice is made for each slice of the account: a workspace, key and model.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain, compress, count, product
from operator import itemgetter
from typing import Literal, NamedTuple

from tieout.connectors.bill_files.sheets import UnreadableFile
from tieout.connectors.rows import during, is_aggregate, unset_as
from tieout.schemas.table import Row
from tieout.schemas.wording import DEFAULT_SCOPE, NO_KEY


class Slice(NamedTuple):
    """What a console can filter on. Null where the download is not split that way."""

    organization: str | None
    scope: str | None
    key: str | None
    product: str | None

    @property
    def splits(self) -> tuple[bool, ...]:
        return tuple(value is not None for value in self)

    def only(self, splits: Sequence[bool]) -> "Slice":
        return Slice(*(value if is_kept else None for value, is_kept in zip(self, splits, strict=True)))


def overlapping(slices: Set[Slice], others: Set[Slice]) -> set[Slice]:
    """The slices that agree with one of the others in every way that both are split."""
    found: set[Slice] = set()
    for ours, theirs in product({each.splits for each in slices}, {each.splits for each in others}):
        known = {each.only(ours) for each in others if each.splits == theirs}
        found.update(each for each in slices if each.splits == ours and each.only(theirs) in known)
    return found


@dataclass(frozen=True)
class Lines:
    """What is known of each line of a download, by column."""

    file: str
    known_by: Literal["id", "name"]  # what every download of this provider has for a scope or key
    audits: Sequence[str]  # its number and the cells that were used, as JSON
    bounds: Sequence[tuple[datetime, datetime]]
    organizations: Sequence[str | None]


@dataclass(frozen=True)
class Entries:
    """Some of a download's ledger or usage rows, and where they were read."""

    lines: Lines
    rows: Sequence[Row]
    origins: Sequence[int]  # each row's place in `lines`

    @cached_property
    def slices(self) -> list[Slice]:
        scope, key = f"scope_{self.lines.known_by}", f"api_key_{self.lines.known_by}"
        return [
            shared_slice(self.lines.organizations[origin], row[scope], row[key], product_of(row))
            for origin, row in zip(self.origins, self.rows, strict=True)
        ]

    @cached_property
    def sizes(self) -> list[Decimal]:
        return [row.get("billed_usd", row["quantity"]) for row in self.rows]

    def without(self, slices: Set[Slice]) -> "Entries":
        if not slices:
            return self
        kept = [each not in slices for each in self.slices]
        return Entries(self.lines, list(compress(self.rows, kept)), list(compress(self.origins, kept)))


shared_slice = lru_cache(maxsize=2**16)(Slice)  # the same ones come every day


def product_of(row: Row) -> str | None:
    return None if is_aggregate(row) else row["model"] or row.get("line_item") or row["component"]


@dataclass(frozen=True)
class Download:
    is_cost: bool  # or else tokens
    entries: Entries
    days: Sequence[date]  # that the file lists, with or without entries
    compared_with: set[str] = field(default_factory=set)  # downloads already searched for a rename

    @property
    def label(self) -> str:
        return self.entries.lines.file

    def covers(self, day: date) -> bool:
        return bool(self.days) and self.days[0] <= day <= self.days[-1]

    @cached_property
    def by_day(self) -> dict[date, Entries]:
        lines = self.entries.lines
        rows, origins = defaultdict(list), defaultdict(list)
        for origin, row in zip(self.entries.origins, self.entries.rows, strict=True):
            day = lines.bounds[origin][0].date()
            rows[day].append(row)
            origins[day].append(origin)
        return {day: Entries(lines, rows[day], origins[day]) for day in rows}

    @cached_property
    def slices(self) -> set[Slice]:
        return slices_in(self.by_day.values())

    @cached_property
    def grain(self) -> tuple[bool, ...]:
        """Which ways the download is split."""
        return tuple(any(values) for values in zip(*self.slices, strict=True))

    def on(self, day: date) -> Entries:
        return self.by_day.get(day) or Entries(self.entries.lines, [], [])


def cost_entries(lines: Lines, rows: Sequence[Row | None]) -> Entries:
    """From each line's ledger row, if it has one."""
    return Entries(lines, with_stand_ins(list(filter(None, rows))), list(compress(count(), rows)))


def usage_entries(lines: Lines, rows: Sequence[Sequence[Row]]) -> Entries:
    """From each line's usage rows."""
    timed = [row for own, bounds in zip(rows, lines.bounds, strict=True) for row in during(own, *bounds)]
    return Entries(lines, with_stand_ins(timed), [origin for origin, own in enumerate(rows) for _ in own])


def with_stand_ins(rows: list[Row]) -> list[Row]:
    """In a download that names some scopes or keys, a blank one is the default scope, or no key."""
    for owner, stand_in in (("scope", DEFAULT_SCOPE), ("api_key", NO_KEY)):
        if any(map(itemgetter(f"{owner}_id"), rows)):
            rows = unset_as(rows, owner, stand_in)
    return rows


def entries_on(day: date, downloads: Sequence[Download]) -> list[Entries]:
    """The day's entries, with each slice taken from one download."""
    if len(downloads) == 1:
        return [downloads[0].on(day)]

    def recency(download: Download) -> tuple[date, Decimal, int, str]:
        entries = download.on(day)
        return max(download.by_day, default=date.min), total([entries]), len(entries.rows), download.label

    grains = defaultdict(list)
    for download in sorted(downloads, key=recency, reverse=True):
        grains[download.grain].append(download)
    # Between a summary and a breakdown the larger wins, because the other is filtered or older.
    views = sorted(
        ((latest_of_each_slice(day, alike), grain) for grain, alike in grains.items()),
        key=lambda view: (round(total(view[0]), 2), sum(view[1]), view[1]),
        reverse=True,
    )
    chosen: list[Entries] = []
    for view, _ in views:
        taken = overlapping(slices_in(view), slices_in(chosen)) if chosen else set()
        chosen += [entries.without(taken) for entries in view]
    return chosen


def latest_of_each_slice(day: date, latest_first: Sequence[Download]) -> list[Entries]:
    """A download speaks for every slice that it has on any day: no row on this day means nothing was used."""
    chosen = []
    spoken_for: set[Slice] = set()
    for index, download in enumerate(latest_first):
        extra = download.on(day).without(spoken_for)
        if extra.rows and extra.lines.known_by == "name":
            for later in latest_first[:index]:
                refuse_renamed(download, later)
        chosen.append(extra)
        spoken_for |= download.slices
    return chosen


def refuse_renamed(earlier: Download, later: Download) -> None:
    """A renamed key or workspace looks like another one with the very same charges, and would count twice."""
    if later.label in earlier.compared_with:
        return
    earlier.compared_with.add(later.label)
    shared = [day for day in earlier.by_day if later.covers(day)]
    # The earlier download's last day may have been unfinished.
    days = [day for day in shared if day != max(earlier.by_day)] or shared
    theirs = {charges: owner for owner, charges in charges_by_owner(later, earlier, days).items()}
    for owner, charges in charges_by_owner(earlier, later, days).items():
        if other := theirs.get(charges):
            raise UnreadableFile(
                f"{earlier.label} and {later.label} have the same charges under different names "
                f"({owner} and {other}). If one was renamed, delete the older download; "
                "if not, download both in one file."
            )


def charges_by_owner(
    download: Download, other: Download, days: Sequence[date]
) -> dict[str, tuple[tuple[date, str, Decimal], ...]]:
    """The charges of each workspace and key that the other download never mentions."""
    mentioned = {(each.scope, each.key) for each in other.slices}
    charges = defaultdict(list)
    for day in days:
        entries = download.on(day)
        for each, size in zip(entries.slices, entries.sizes, strict=True):
            if size and (each.scope, each.key) not in mentioned:
                charges[f"{each.scope}/{each.key}"].append((day, str(each.product), size))
    return {owner: tuple(sorted(each)) for owner, each in charges.items()}


def slices_in(parts: Iterable[Entries]) -> set[Slice]:
    return set(chain.from_iterable(entries.slices for entries in parts))


def total(parts: Iterable[Entries]) -> Decimal:
    return sum(chain.from_iterable(entries.sizes for entries in parts), Decimal(0))
