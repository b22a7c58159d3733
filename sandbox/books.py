"""A provider's own accounts of a fleet, from which every report is cut."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from operator import add
from typing import NamedTuple

from tieout.sandbox.fleet import Call, Charge, Fleet, midnight
from tieout.sandbox.prices import COMPONENTS, Discount, discounted, dollars

WIDTHS = {"1m": timedelta(minutes=1), "1h": timedelta(hours=1), "1d": timedelta(days=1)}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Line(NamedTuple):
    """One component of the calls that share a bucket and every dimension."""

    scope_id: str
    api_key_id: str | None
    model: str
    service_tier: str
    is_long: bool
    task_tag: str | None
    component: str
    units: int
    list_usd: Decimal
    billed_usd: Decimal
    requests: int  # on the first line of these calls, so that any sum counts each once


class Accounts:
    """One provider's calls and charges. Each day is added up once for each width."""

    def __init__(self, fleet: Fleet, provider: str, discount: Discount) -> None:
        self.fleet = fleet
        self.provider = provider
        self.discount = discount
        self.totals: dict[tuple[date, timedelta, datetime], dict[datetime, list[Line]]] = {}

    @cached_property
    def calls(self) -> dict[date, list[Call]]:
        days = defaultdict(list)
        for call in self.fleet.calls:
            if call.provider == self.provider:
                days[call.started_at.astimezone(UTC).date()].append(call)
        return dict(days)

    @cached_property
    def charges(self) -> list[Charge]:
        return [charge for charge in self.fleet.charges if charge.provider == self.provider]

    @cached_property
    def keys_by_scope(self) -> dict[str, list[str]]:
        owners = {(call.scope_id, call.api_key_id) for calls in self.calls.values() for call in calls}
        scopes = {scope for scope, _ in owners} | {charge.scope_id for charge in self.charges}
        return {
            each: sorted(key for scope, key in owners if key and scope == each) for each in sorted(scopes)
        }

    def buckets(self, day: date, width: timedelta, watermark: datetime) -> dict[datetime, list[Line]]:
        until = min(watermark, midnight(day) + WIDTHS["1d"])
        if (day, width, until) not in self.totals:
            calls = (call for call in self.calls.get(day, ()) if call.started_at < until)
            self.totals[day, width, until] = add_up(calls, width, self.discount)
        return self.totals[day, width, until]


@dataclass(frozen=True)
class Books:
    """The accounts as a request sees them: only what came before the watermark."""

    accounts: Accounts
    now: datetime
    watermark: datetime

    @property
    def snapshot(self) -> tuple[int, datetime]:
        """Changes whenever a report might."""
        return id(self.accounts), self.watermark

    def calls(self, day: date) -> list[Call]:
        return [call for call in self.accounts.calls.get(day, ()) if call.started_at < self.watermark]

    def lines(self, start: datetime, width: timedelta) -> list[Line]:
        return self.accounts.buckets(start.date(), width, self.watermark).get(start, [])

    def charges(self, start: datetime) -> list[Charge]:
        """A charge falls in its day's first bucket."""
        return [each for each in self.accounts.charges if midnight(each.day) == start < self.watermark]

    def billed_usd(self, day: date) -> Decimal:
        lines, charges = self.lines(midnight(day), WIDTHS["1d"]), self.charges(midnight(day))
        return sum([line.billed_usd for line in lines] + [charge.usd for charge in charges], Decimal(0))

    def name(self, scope_or_key: str) -> str:
        return self.accounts.fleet.names.get(scope_or_key, scope_or_key)

    def is_archived(self, scope_or_key: str) -> bool:
        return scope_or_key in self.accounts.fleet.archived


def add_up(calls: Iterable[Call], width: timedelta, discount: Discount) -> dict[datetime, list[Line]]:
    totals: dict[tuple[datetime, tuple[str, str | None, str, str, bool, str | None]], list[int]] = {}
    for call in calls:
        listed = call.listed
        numbers = [
            *call.units,
            *listed,
            *(each and discounted(each, discount) for each in listed),
            call.requests,
        ]
        what = (call.scope_id, call.api_key_id, call.model, call.service_tier, call.is_long, call.task_tag)
        key = (floor(call.started_at, width), what)
        totals[key] = list(map(add, totals[key], numbers)) if key in totals else numbers

    buckets = defaultdict(list)
    for (start, what), (*numbers, requests) in totals.items():
        for index, component in enumerate(COMPONENTS):
            units, list_price, billed = numbers[index :: len(COMPONENTS)]
            if units:
                buckets[start].append(
                    Line(*what, component, units, dollars(list_price), dollars(billed), requests)
                )
                requests = 0
    return dict(buckets)


def floor(at: datetime, width: timedelta) -> datetime:
    return EPOCH + (at - EPOCH) // width * width


def bucket_starts(start: datetime, end: datetime, width: timedelta) -> Iterator[datetime]:
    while start < end:
        yield start
        start += width
