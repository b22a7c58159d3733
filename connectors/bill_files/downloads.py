"""Downloads that overlap, counted once.

Two downloads of one day may be copies, an earlier and a later look, or different filters on the account.
So the choice is made for each slice of the account: a workspace, key and model.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

from tieout.connectors.bill_files.sheets import Cells, UnreadableFile
from tieout.connectors.rows import is_aggregate, unset_as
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
class Entry:
    """A ledger or usage row, and where it was read."""

    file: str
    line: int
    cells: Cells  # those that were used, for audit
    starts_at: datetime
    ends_at: datetime
    row: Row
    known_by: Literal["id", "name"]  # what every download of this provider has for a scope or key

    @cached_property
    def slice(self) -> Slice:
        row = self.row
        item = None if is_aggregate(row) else row["model"] or row.get("line_item") or row["component"]
        owners = row[f"scope_{self.known_by}"], row[f"api_key_{self.known_by}"]
        return Slice(self.cells.get("organization_id"), *owners, item)

    @property
    def day(self) -> date:
        return self.starts_at.date()

    @property
    def size(self) -> Decimal:
        size: Decimal = self.row.get("billed_usd", self.row["quantity"])
        return size


@dataclass(frozen=True)
class Download:
    label: str
    is_cost: bool  # or else tokens
    entries: Sequence[Entry]
    days: Sequence[date]  # that the file lists, with or without entries
    compared_with: set[str] = field(default_factory=set)  # downloads already searched for a rename

    def covers(self, day: date) -> bool:
        return bool(self.days) and self.days[0] <= day <= self.days[-1]

    @cached_property
    def by_day(self) -> dict[date, list[Entry]]:
        days = defaultdict(list)
        for entry in self.entries:
            days[entry.day].append(entry)
        return dict(days)

    @cached_property
    def slices(self) -> set[Slice]:
        return {entry.slice for entry in self.entries}

    @cached_property
    def grain(self) -> tuple[bool, ...]:
        """Which ways the download is split."""
        return tuple(any(values) for values in zip(*self.slices, strict=True))

    def on(self, day: date) -> list[Entry]:
        return self.by_day.get(day, [])


def with_stand_ins(entries: Sequence[Entry]) -> list[Entry]:
    """In a download that names some scopes or keys, a blank one is the default scope, or no key."""
    rows = [entry.row for entry in entries]
    for owner, stand_in in (("scope", DEFAULT_SCOPE), ("api_key", NO_KEY)):
        if any(row[f"{owner}_id"] for row in rows):
            rows = unset_as(rows, owner, stand_in)
    return [replace(entry, row=row) for entry, row in zip(entries, rows, strict=True)]


def entries_on(day: date, downloads: Iterable[Download]) -> list[Entry]:
    """The day's entries, with each slice taken from one download."""

    def recency(download: Download) -> tuple[date, Decimal, int, str]:
        entries = download.on(day)
        return max(download.by_day, default=date.min), total(entries), len(entries), download.label

    grains = defaultdict(list)
    for download in sorted(downloads, key=recency, reverse=True):
        grains[download.grain].append(download)
    # Between a summary and a breakdown the larger wins, because the other is filtered or older.
    views = sorted(
        ((latest_of_each_slice(day, alike), grain) for grain, alike in grains.items()),
        key=lambda view: (round(total(view[0]), 2), sum(view[1]), view[1]),
        reverse=True,
    )
    chosen: list[Entry] = []
    for entries, _ in views:
        taken = overlapping({entry.slice for entry in entries}, {entry.slice for entry in chosen})
        chosen += [entry for entry in entries if entry.slice not in taken]
    return chosen


def latest_of_each_slice(day: date, latest_first: Sequence[Download]) -> list[Entry]:
    """A download speaks for every slice that it has on any day: no row on this day means nothing was used."""
    chosen: list[Entry] = []
    spoken_for: set[Slice] = set()
    for index, download in enumerate(latest_first):
        extra = [entry for entry in download.on(day) if entry.slice not in spoken_for]
        if extra and extra[0].known_by == "name":
            for later in latest_first[:index]:
                refuse_renamed(download, later)
        chosen += extra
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
    for entry in (entry for day in days for entry in download.on(day)):
        if entry.size and (entry.slice.scope, entry.slice.key) not in mentioned:
            charges[f"{entry.slice.scope}/{entry.slice.key}"].append(
                (entry.day, str(entry.slice.product), entry.size)
            )
    return {owner: tuple(sorted(each)) for owner, each in charges.items()}


def total(entries: Iterable[Entry]) -> Decimal:
    return sum((entry.size for entry in entries), Decimal(0))
