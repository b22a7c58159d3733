"""Which tasks a report is about."""

import re
from calendar import monthrange
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from difflib import get_close_matches
from typing import Self

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.queries import query
from tieout.schemas.config.labels import BUILT_IN_LABELS, Pairs, describe_pairs
from tieout.schemas.errors import ConfigError

PERIOD_FORMS = "2026-12-01, 2026-W49, 2026-12 or 2026-12-01..2026-12-07"


@dataclass(frozen=True)
class Selection:
    """Tasks whose last activity is from `first` to `last`, and which ran under `release`. None is any.

    With `where`, only the part of each task that has those labels.
    """

    first: date | None = None
    last: date | None = None
    release: str | None = None
    where: Pairs = ()

    def __post_init__(self) -> None:
        if self.first and self.last and self.first > self.last:
            raise ConfigError(f"The period starts on {self.first}, after it ends on {self.last}.")

    def __str__(self) -> str:
        if self.first and self.last:
            days = str(self.first) if self.first == self.last else f"{self.first} to {self.last}"
        else:
            days = f"from {self.first}" if self.first else f"up to {self.last}" if self.last else ""
        parts = [describe_pairs(self.where), self.release and f"release {self.release}", days]
        return ", ".join(filter(None, parts)) or "all time"

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.where) | ({"release": self.release} if self.release else {})

    def admits(self, pairs: Pairs) -> bool:
        return all(self.labels.get(name, value) == value for name, value in pairs)

    def narrowed(self, pairs: Pairs) -> Self:
        """A release goes in its own field, which also splits the tasks that ran under several."""
        if not self.admits(pairs):
            raise ConfigError(f"Nothing has both {self} and {describe_pairs(pairs)}.")
        labels = self.labels | dict(pairs)
        release = labels.pop("release") if labels.get("release") else None
        return replace(self, release=release, where=tuple(sorted(labels.items())))


def select_tasks(
    warehouse: DuckDBPyConnection,
    first: date | None,
    last: date | None,
    release: str | None,
    where: Iterable[str] | None = None,
) -> Selection:
    """A mistyped release is refused, since it would look like one that cost nothing."""
    if release is not None and release not in (known := releases(warehouse)):
        raise ConfigError(f"No task has the release {release!r}. {suggest(release, known, 'release')}")
    return Selection(first, last, release).narrowed(parse_where(warehouse, where))


def parse_where(warehouse: DuckDBPyConnection, texts: Iterable[str] | None) -> Pairs:
    """The checked labels of `--where NAME=VALUE`."""
    pairs = parse_pairs(texts)
    check_pairs(warehouse, pairs)
    return pairs


def parse_pairs(texts: Iterable[str] | None) -> Pairs:
    wanted: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ConfigError(f"{text!r} is not a label and its value, such as team=search.")
        if wanted.setdefault(name, value) != value:
            raise ConfigError(f"--where gives {name!r} two values, and nothing has both. Try --by {name}.")
    return tuple(sorted(wanted.items()))


def check_label(warehouse: DuckDBPyConnection, name: str, also: Sequence[str] = ()) -> None:
    """Refuse a name that is no label, nor one of the command's own in `also`."""
    if name not in (own := [*BUILT_IN_LABELS, *also]):
        known = [*own, *(label for (label,) in query(warehouse, "label_names").values)]
        if name not in known:
            raise ConfigError(f"Nothing has the label {name!r}. {suggest(name, known, 'label')}")


def check_pairs(warehouse: DuckDBPyConnection, pairs: Pairs) -> None:
    """Refuse a label or a value that nothing has ever had, since it would look like one that cost nothing."""
    for name, value in pairs:
        check_label(warehouse, name)
        if value and value not in (known := label_values(warehouse, name)):
            raise ConfigError(f"Nothing has the {name} {value!r}. {suggest(value, known, name)}")


def label_values(warehouse: DuckDBPyConnection, name: str) -> list[str]:
    return [value for (value,) in query(warehouse, "label_values", label=name).values]


def one_side(warehouse: DuckDBPyConnection, text: str, label: str | None = None) -> Selection:
    """A side of a comparison: a value of `label`, a release, NAME=VALUE or a period, tried in that order."""
    values = label_values(warehouse, label) if label else []
    if label and text in values:
        return Selection().narrowed(((label, text),))
    known = releases(warehouse)
    if text in known:
        return Selection(release=text)
    if "=" in text:
        return Selection().narrowed(parse_where(warehouse, [text]))
    start, dots, end = text.partition("..")
    try:
        return Selection(period(start)[0], period(end if dots else start)[1])
    except (ValueError, OverflowError):
        hint = suggest(text, [*values, *known], label or "release")
        raise ConfigError(
            f"{text!r} is neither a release nor a period such as {PERIOD_FORMS}, "
            f"nor a label such as team=search. {hint}"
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
