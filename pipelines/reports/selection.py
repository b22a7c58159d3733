"""Which tasks a report is about."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from difflib import get_close_matches

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.queries import query
from tieout.schemas.errors import ConfigError

PERIOD_FORMS = "2026-12-01, 2026-W49, 2026-12 or 2026-12-01..2026-12-07"


@dataclass(frozen=True)
class Selection:
    """Tasks whose last activity is from `first` to `last`, and which ran under `release`. None is any."""

    first: date | None = None
    last: date | None = None
    release: str | None = None

    def __post_init__(self) -> None:
        if self.first and self.last and self.first > self.last:
            raise ConfigError(f"The period starts on {self.first}, after it ends on {self.last}.")

    def __str__(self) -> str:
        if self.first and self.last:
            days = str(self.first) if self.first == self.last else f"{self.first} to {self.last}"
        else:
            days = f"from {self.first}" if self.first else f"up to {self.last}" if self.last else ""
        return ", ".join(filter(None, [self.release and f"release {self.release}", days])) or "all time"


def select_tasks(
    warehouse: DuckDBPyConnection, first: date | None, last: date | None, release: str | None
) -> Selection:
    """A mistyped release is refused, since it would look like one that cost nothing."""
    if release is not None and release not in (known := releases(warehouse)):
        raise ConfigError(f"No task has the release {release!r}. {suggest(release, known, 'release')}")
    return Selection(first, last, release)


def release_or_period(warehouse: DuckDBPyConnection, text: str) -> Selection:
    """A release wins where its name is also a period; `DAY..DAY` is the way to say the period."""
    known = releases(warehouse)
    if text in known:
        return Selection(release=text)
    start, dots, end = text.partition("..")
    try:
        return Selection(period(start)[0], period(end if dots else start)[1])
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{text!r} is neither a release nor a period such as {PERIOD_FORMS}. {suggest(text, known, 'release')}"
        ) from None


def period(text: str) -> tuple[date, date]:
    """The first and last days of a month, an ISO week or a day."""
    if re.fullmatch(r"\d{4}-\d\d", text):
        first = date.fromisoformat(f"{text}-01")
        return first, first.replace(day=monthrange(first.year, first.month)[1])
    first = date.fromisoformat(text)
    return first, first + timedelta(days=6 if re.fullmatch(r"\d{4}-?W\d\d", text) else 0)


def releases(warehouse: DuckDBPyConnection) -> list[str]:
    return [release for (release,) in query(warehouse, "releases").values]


def suggest(name: str, known: list[str], what: str) -> str:
    nearest = get_close_matches(name, known, n=5, cutoff=0)
    return f"The nearest: {', '.join(map(repr, nearest))}." if nearest else f"There is no {what} so far."
