"""Pulling days a week at a time, so that a fault costs only the days that have it."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import date

from tieout.connectors.bill import Bill, NoBill
from tieout.connectors.days import DAY
from tieout.connectors.faults import BadReply, Fault, Refused, Rejected, Unavailable
from tieout.schemas.table import Row

WINDOW_DAYS = 7  # one page of hourly buckets
BACKFILL_WINDOW_DAYS = 28  # four such pages, and within the 31 days that reports allow
BACKFILL_DAYS = 56  # more than any night pulls
OUTAGE_FAULTS = 8  # a window, then each of its days
OUTAGE_SECONDS = 10.0

ReadWindow = Callable[[Sequence[date]], Sequence[Bill | NoBill]]


def pull_in_windows(
    days: Sequence[date],
    read: ReadWindow,
    out_of_reach: Callable[[date], str | None],
    window_days: int | None = None,
) -> Iterator[Bill | NoBill]:
    """One result for each day, in order. `read` answers for all of a window, or raises a Fault.

    A day is not asked for if `out_of_reach` gives a reason why the API would not serve it.
    """
    asked = [day for day in days if not out_of_reach(day)]
    watch = OutageWatch(read, control_day=max(asked, default=date.min))

    def pull(days: Sequence[date], length: int, is_last_try: bool = False) -> Iterator[Bill | NoBill]:
        for window in windows(days, length):
            try:
                yield from watch.read(window)
            except Fault as fault:
                if is_last_try:
                    yield NoBill(window[0], str(fault), is_failure=True)
                elif len(window) > WINDOW_DAYS:
                    yield from pull(window, WINDOW_DAYS)
                else:
                    yield from pull(window, 1, is_last_try=True)

    # Rate limits call for wide windows in a backfill. A night's are narrow, because wide reports lag more.
    results = pull(
        asked, window_days or (BACKFILL_WINDOW_DAYS if len(asked) > BACKFILL_DAYS else WINDOW_DAYS)
    )
    for day in days:
        yield NoBill(day, reason, is_failure=False) if (reason := out_of_reach(day)) else next(results)


def windows(days: Sequence[date], length: int) -> Iterator[list[date]]:
    window: list[date] = []
    for day in days:
        if window and (day != window[-1] + DAY or len(window) == length):
            yield window
            window = []
        window.append(day)
    yield window


class OutageWatch:
    """Stops asking once the key is refused or the whole provider is down.

    After a run of faults it reads a control day: one that was served before, or else the last one.
    If that fails too, the trouble is not with particular days.
    """

    def __init__(self, read: ReadWindow, control_day: date) -> None:
        self.read_window = read
        self.control_day = control_day
        self.outage: str | None = None
        self.fault_seconds: list[float] = []

    def read(self, days: Sequence[date]) -> Sequence[Bill | NoBill]:
        faults = len(self.fault_seconds)
        if faults >= OUTAGE_FAULTS or (faults > 1 and sum(self.fault_seconds) >= OUTAGE_SECONDS):
            self.read_control_day()
        if self.outage:
            raise Refused(self.outage)
        started = time.monotonic()
        try:
            results = self.read_window(days)
        except Refused as fault:
            self.outage = str(fault)
            raise
        except (Unavailable, Rejected):
            self.fault_seconds.append(time.monotonic() - started)
            raise
        if served := [result.day for result in results if isinstance(result, Bill)]:
            self.control_day = served[0]
            self.fault_seconds.clear()
        return results

    def read_control_day(self) -> None:
        self.fault_seconds.clear()
        try:
            self.outage or self.read_window([self.control_day])
        except Fault as fault:
            self.outage = None if isinstance(fault, BadReply) else str(fault)


def minutes_if_offered(read: Callable[[], Sequence[Row]]) -> Sequence[Row] | None:
    """Usage by the minute, or None where the provider rejects that width."""
    try:
        try:
            return read()
        except Unavailable:
            return read()  # the second chance that a window gets from its single days
    except Rejected as fault:
        if fault.status in (400, 422):
            return None
        raise
