"""What every source of bills hands to the pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Protocol

from tieout.schemas.table import Row


@dataclass(frozen=True)
class Reply:
    """A provider's answer, kept for audit. It holds no credential and no personal field."""

    request: str
    body: str


@dataclass(frozen=True)
class Bill:
    """All that a provider has for one day. With no lines, the day is a true $0.

    Rows follow `Ledger` and `Usage`. The store adds `provider`, `day` and `line_id`.
    """

    day: date
    lines: Sequence[Row]
    usage: Sequence[Row] = ()
    is_final: bool = False
    covers_until: datetime | None = None  # set only where the bill stops short of midnight
    uncharged_tiers: Sequence[str] = ()  # tiers whose tokens this bill counts but never charges
    replies: Sequence[Reply] = ()
    notes: Sequence[str] = ()  # what the user should know before trusting the figures
    is_presumed: bool = False  # only a file's name says that the day was idle, so logged work belies it
    awaits_names: bool = False  # a listing of names failed, so the day is to be pulled again even if final


@dataclass(frozen=True)
class NoBill:
    """A day that was not served. Too early or out of reach is a finding; anything else is a failure."""

    day: date
    reason: str
    is_failure: bool


class Connector(Protocol):
    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        """Exactly one result for each of these sorted days, which need not be consecutive."""

    def pull_minutes(self, day: date) -> Sequence[Row] | None:
        """The day's `Usage` in one-minute buckets, or None where the provider has none."""
        return None
