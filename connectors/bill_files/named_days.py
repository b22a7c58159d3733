"""The days that a download's name says it covers. Its rows cannot show the idle ones at either end."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime
from pathlib import Path

from tieout.connectors.days import days_from, end_of

RANGE = re.compile(r"(20\d\d[-_]\d\d[-_]\d\d)[-_ ]to[-_ ](20\d\d[-_]\d\d[-_]\d\d)", re.I)


def named_days(files: Iterable[tuple[Path, Collection[date]]], now: datetime) -> dict[date, bool]:
    """The days that the names of these files cover, given the days that each lists, and whether each is *presumed*.

    A day after a file's last row is, since a copy of a download made too early looks just the same.
    """
    presumed: dict[date, bool] = {}
    for path, listed in files:
        last_listed = max(listed, default=date.min)
        for day in days_in_name(path, listed, now):
            presumed[day] = presumed.get(day, True) and day > last_listed
    return presumed


def days_in_name(path: Path, listed: Collection[date], now: datetime) -> list[date]:
    """Those of a name such as `cost_2026_10_01_to_2026_10_31.csv`, unless the days `listed` in the file belie it."""
    if not (found := RANGE.search(path.name)):
        return []
    try:
        first, last = (date.fromisoformat(text.replace("_", "-")) for text in found.groups())
    except ValueError:
        return []
    if not all(first <= day <= last for day in listed):
        return []
    # Saved before its range was over, it says nothing of the days from its last row on.
    if min(now, datetime.fromtimestamp(path.stat().st_mtime, UTC)) < end_of(last):
        return days_from(first, max(listed))[:-1] if listed else []
    return days_from(first, last)
