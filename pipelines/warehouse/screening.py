"""Where a day's logs do not meet its bill, looking for the calls that the bill is for.

Each explanation is some corrections, such as "this source is on no bill" or "its clock is eight hours behind". One is
accepted only if the corrected logs then equal the provider's counts, and no rival does as well.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from itertools import accumulate, combinations, product, starmap
from typing import Any, NamedTuple

from tieout.connectors.days import DAY
from tieout.pipelines.warehouse.tallies import CountedDay, Tally, added, beyond, tallies, worth

TOLERANCE = 0.01
TRANSCRIPT_TOLERANCE = 0.05  # they leave out a tool's own small calls
CUT_TOLERANCE = 0.002  # tighter, because among so many moments one would fit by chance
HOURLY_TOLERANCE = 0.1  # calls near the hour fall on either side of it
ZONE_HOURS = [hours for hours in range(-12, 15) if hours]
BATCH_HOURS = [hours for hours in range(24, -25, -1) if hours]
MOST_SOURCES = 8  # or keys; the dearest are tried
MINUTES = 1440
PORTIONS = {
    "copies": ["copy"],
    "doubled_reads": ["reads_inside"],
    "doubled_cache": ["reads_inside", "writes_inside"],
}


class Stream(NamedTuple):
    """Logged tokens that a correction takes or leaves together."""

    log_source: str
    payer: str | None  # the key or scope that the calls name
    is_batch: bool
    portion: str  # call; or copy, reads_inside or writes_inside, which may be no work at all


class Correction(NamedTuple):
    """A row of `corrections`, without its provider and day. It is for all calls, but as its fields narrow that."""

    reason: str
    log_source: str | None = None
    payer: str | None = None
    since_minute: int = 0
    until_minute: int = MINUTES
    shift_hours: int = 0

    def covers(self, stream: Stream) -> bool:
        return (
            self.log_source in (None, stream.log_source)
            and self.payer in (None, stream.payer)
            and (self.reason != "late_batch" or stream.is_batch)
            and stream.portion in PORTIONS.get(self.reason, [stream.portion])
        )


COPIES = Correction("copies")


class Explanation(NamedTuple):
    move: Correction | None = None
    drops: tuple[Correction, ...] = ()

    def shift(self, stream: Stream) -> int:
        return self.move.shift_hours if self.move and self.move.covers(stream) else 0

    def keeps(self, stream: Stream) -> bool:
        return not any(drop.covers(stream) for drop in self.drops)


def first_hour(day: date) -> int:
    return day.toordinal() * 24


@dataclass
class Account:
    """One provider's counts and logs, around the days to be explained."""

    counted: dict[date, CountedDay] = field(default_factory=dict)  # of the days that have a whole bill
    rivals: list[Mapping[date, CountedDay]] = field(
        default_factory=list
    )  # other accounts with the same seller
    unproven: set[str] = field(default_factory=set)  # sources of transcripts, perhaps under a subscription
    daily: dict[date, Tally] = field(default_factory=tallies)
    sources: dict[date, set[str]] = field(default_factory=lambda: defaultdict(set))
    near_midnight_usd: dict[date, float] = field(default_factory=lambda: defaultdict(float))
    # Hours are loaded only around the days that need explaining.
    loaded_days: set[date] = field(default_factory=set)
    fetched_hours: dict[date, list[Any]] = field(default_factory=dict)  # rows that wait to be loaded
    hourly: dict[Stream, dict[int, Tally]] = field(default_factory=lambda: defaultdict(tallies))
    windows: dict[tuple[Stream, int], Tally] = field(default_factory=dict)

    def subscriptions(self, day: date) -> tuple[Correction, ...]:
        return tuple(
            Correction("subscription", source) for source in sorted(self.sources[day] & self.unproven)
        )

    def forget_before(self, day: date) -> None:
        """Days go by in order. What was added up so far may also lack hours that have just been loaded."""
        self.windows.clear()
        for stream in [stream for stream, hours in self.hourly.items() if max(hours) < first_hour(day)]:
            del self.hourly[stream]

    def slack_usd(self, day: date) -> float:
        return sum(self.near_midnight_usd[day + step * DAY] for step in (-1, 0, 1))

    def is_in_order(self, day: date) -> bool:
        """Whether there is nothing to explain, as the logs stand."""
        counted = self.counted.get(day)
        may_hide_copies = len(self.sources[day]) > 1
        slack_usd = 0 if may_hide_copies else self.slack_usd(day)
        return not counted or counted.is_met(self.daily[day], TOLERANCE, slack_usd)

    def is_exceeded(self, day: date) -> bool:
        return day in self.counted and self.counted[day].is_exceeded(self.daily[day])

    def window(self, stream: Stream, start: int) -> Tally:
        if (stream, start) not in self.windows:
            hours = self.hourly[stream]
            self.windows[stream, start] = added(
                hours[hour] for hour in range(start, start + 24) if hour in hours
            )
        return self.windows[stream, start]

    def kept(self, day: date, explanation: Explanation) -> Tally:
        """What the day's bill should have counted."""
        streams = filter(explanation.keeps, self.hourly)
        return added(self.window(stream, first_hour(day) - explanation.shift(stream)) for stream in streams)

    def own(self, day: date, source: str | None) -> Tally:
        return added(self.window(each, first_hour(day)) for each in self.hourly if each.log_source == source)

    def fits(self, day: date, explanation: Explanation) -> bool:
        if not (counted := self.counted.get(day)):
            return False
        kept = self.kept(day, explanation)
        transcripts = self.subscriptions(day)
        if set(transcripts) <= set(explanation.drops):
            is_met = counted.is_met(kept, TOLERANCE, 0 if explanation.move else self.slack_usd(day))
        else:
            others = self.kept(day, explanation._replace(drops=explanation.drops + transcripts))
            is_met = bears_out(counted, kept, others)
        if not (is_met and counted.by_hour and explanation.move and explanation.move.reason == "time_zone"):
            return is_met
        streams = [
            (self.hourly[each], explanation.shift(each)) for each in filter(explanation.keeps, self.hourly)
        ]
        stray_usd = sum(
            beyond(
                added(own.get(first_hour(day) + hour - shift, {}) for own, shift in streams),
                counted.by_hour[hour],
            )
            for hour in range(24)
        )
        return stray_usd <= HOURLY_TOLERANCE * worth(kept)

    def needs_only_copies_dropped(self, day: date) -> bool:
        """The slack for calls near midnight can be wide enough to let copies pass, so this goes without it."""
        counted = self.counted.get(day)
        every, originals = (self.kept(day, Explanation(drops=drops)) for drops in ((), (COPIES,)))
        return bool(
            counted and counted.is_met(originals, CUT_TOLERANCE) and not counted.is_met(every, TOLERANCE)
        )

    def streams(self, day: date) -> list[Stream]:
        """Those with calls on the day, the dearest first."""
        sizes = {stream: worth(self.window(stream, first_hour(day))) for stream in self.hourly}
        return sorted(filter(sizes.__getitem__, sizes), key=lambda stream: (-sizes[stream], str(stream)))


def bears_out(counted: CountedDay, logged: Tally, others: Tally) -> bool:
    """Whether the counts hold some transcripts, which are what is `logged` beyond the `others`."""
    own = {cell: usd - others.get(cell, 0) for cell, usd in logged.items() if usd > others.get(cell, 0)}
    if others and counted.is_met(others, TOLERANCE) and counted.misfit(others) <= counted.misfit(logged):
        # The others have their own keys, so the transcripts must equal the rest. Their sum may do so by chance.
        logged, others = own, {}
    is_within = beyond(counted.comparable(logged), counted.total) <= TOLERANCE * worth(own)
    allowed = (TRANSCRIPT_TOLERANCE if is_within else TOLERANCE) * worth(own) + CUT_TOLERANCE * worth(others)
    return counted.is_met(logged, 0, allowed)


def explain(account: Account, day: date, before: Correction | None) -> Explanation | None:
    """The one best explanation that fits, if any. `before` is how the day before's calls were moved.

    Bills for equal batches fit whether or not each is a day late, so a move that still fits is kept.
    """
    account.forget_before(day - 2 * DAY)
    if not before and account.needs_only_copies_dropped(day):
        return Explanation(drops=(COPIES,))
    streams = account.streams(day)
    is_exceeded = account.is_exceeded(day)
    drops = list(possible_drops(account, day, streams, is_exceeded))
    moves = list(possible_moves(streams))
    around = [day - DAY, day, day + DAY]

    def in_order(explanation: Explanation) -> int:
        """How many of the billed days around are met, or have no calls."""
        days = filter(account.counted.__contains__, around)
        return sum(not account.kept(other, explanation) or account.fits(other, explanation) for other in days)

    @cache
    def gain(explanation: Explanation) -> int:
        return in_order(explanation) - in_order(explanation._replace(move=None)) if explanation.move else 0

    def is_sound(explanation: Explanation) -> bool:
        has_calls = day in account.counted and bool(account.kept(day, explanation))
        if has_calls and not account.fits(day, explanation):
            return False
        is_elsewhere = has_calls and any(drop.reason == "another_account" for drop in explanation.drops)
        if is_elsewhere and (counted := account.counted[day]).is_inferred:
            return not explanation.move and counted.singles_out(
                account.kept(day, explanation), account.daily[day]
            )
        if not explanation.move:
            return has_calls
        if explanation.move == before:
            return gain(explanation) >= 0
        # Any calls that are in the way could be shifted onto a day with no bill. So a zone needs two days, or hours.
        met = [
            other for other in around if account.kept(other, explanation) and account.fits(other, explanation)
        ]
        proofs = len(met) + any(
            account.counted[other].by_hour or explanation.move.reason == "late_batch" for other in met
        )
        return proofs >= 2 and gain(explanation) > 0

    def merit(explanation: Explanation) -> tuple[float, ...]:
        """Of drops, the closest fit wins. Copies and doubled counts show in the logs themselves, so they beat
        another account that fits as well. Then, the more calls are kept the better."""
        kept = account.kept(day, explanation)
        misfit = (
            account.counted[day].misfit(kept) / worth(kept)
            if explanation.drops and kept and day in account.counted
            else 0
        )
        accounts = sum(drop.reason == "another_account" for drop in explanation.drops)
        kept_usd = round(worth(account.kept(day, explanation._replace(move=None))), 9)
        is_usual, is_still = explanation.move == before, not explanation.move
        return gain(explanation), is_usual, is_still, -round(misfit, 3), not accounts, kept_usd

    sound = list(filter(is_sound, starmap(Explanation, product(dict.fromkeys([None, before]), drops))))
    if not sound or Explanation() in sound:  # the day may be in order by chance, and its neighbours not
        sound += filter(is_sound, starmap(Explanation, product(moves, drops[:2])))
    if not sound and is_exceeded:
        whole_sources = [each for each in drops[2:] if len(each) == 1 and not each[0].payer]
        sound += filter(is_sound, starmap(Explanation, product(moves, whole_sources)))
    if not sound:
        return None
    merits = {explanation: merit(explanation) for explanation in sound}
    most = max(merits.values())
    best = [explanation for explanation in merits if merits[explanation] == most]
    if len({tuple(map(explanation.keeps, streams)) for explanation in best}) > 1:
        return None
    # Daily counts can fit a run of shifts equally well. The middle one is the least wrong.
    misses = {explanation: closeness(account, around, explanation) for explanation in best}
    closest = [explanation for explanation in best if misses[explanation] == min(misses.values())]
    return closest[len(closest) // 2]


def closeness(account: Account, days: Iterable[date], explanation: Explanation) -> tuple[float, int, bool]:
    """Lower for a better fit, and then for a plainer explanation."""
    whole_days = filter(account.counted.__contains__, days)
    misfit = sum(account.counted[day].misfit(account.kept(day, explanation)) for day in whole_days)
    move = explanation.move
    return round(misfit, 9), len(explanation.drops), bool(move and move.reason == "time_zone")


def sources_of(streams: Iterable[Stream]) -> list[str]:
    return list(dict.fromkeys(stream.log_source for stream in streams))[:MOST_SOURCES]


def possible_drops(
    account: Account, day: date, streams: list[Stream], is_exceeded: bool
) -> Iterator[tuple[Correction, ...]]:
    """Nothing, then every source of transcripts, then all else that could be off the bill or no work."""
    transcripts = account.subscriptions(day)
    yield from ((), transcripts)
    sources = sources_of(streams)
    absent = [each for each in transcripts if len(transcripts) > 1]
    for source in set(sources) - account.unproven:
        own = account.own(day, source)
        if is_exceeded or any(day in rival and rival[day].is_met(own, TOLERANCE) for rival in account.rivals):
            absent.append(Correction("another_account", source))
    if is_exceeded:
        payers = list(dict.fromkeys(filter(None, (stream.payer for stream in streams))))[:MOST_SOURCES]
        absent += [Correction("another_account", payer=payer) for payer in payers]
    absent.sort(key=str)
    doubled = [COPIES] + [
        Correction(reason, source)
        for source in sources
        for reason in ("doubled_reads", "doubled_cache")
        if is_exceeded
    ]
    singles = [each for each in (*doubled, *absent) if any(map(each.covers, streams))]
    for some in (*combinations(singles, 1), *combinations(singles, 2)):
        yield from dict.fromkeys([some, tuple(dict.fromkeys(some + transcripts))])
    for kind in ("log_source", "payer"):  # all but one
        alike = [each for each in absent if getattr(each, kind)]
        yield from combinations(alike, len(alike) - 1) if len(alike) > 3 else ()


def possible_moves(streams: list[Stream]) -> Iterator[Correction]:
    if any(stream.is_batch for stream in streams):
        yield from (Correction("late_batch", shift_hours=hours) for hours in BATCH_HOURS)
    sources = sources_of(streams)
    for source in sources + [None] * (len(sources) > 1):
        yield from (Correction("time_zone", source, shift_hours=-hours) for hours in ZONE_HOURS)


def find_cut(counted: CountedDay, minutes: Mapping[int, Tally]) -> list[Correction] | None:
    """The times of day that the bill leaves out: all after some moment, all but a run of hours, or such a run."""
    times = sorted(minutes)
    so_far = accumulate((minutes[minute] for minute in times[:-1]), lambda *both: added(both))
    hours = [added(minutes[minute] for minute in times if minute // 60 == hour) for hour in range(24)]

    def options() -> Iterator[tuple[Tally, list[tuple[int, int]]]]:
        if not counted.by_hour:
            yield from ((kept, [(minute + 1, MINUTES)]) for minute, kept in zip(times, so_far, strict=False))
        for start, end in combinations(range(25), 2):
            inside = set(range(start, end))
            for kept in (inside, set(range(24)) - inside):
                if counted.by_hour and any(
                    worth(counted.by_hour[hour]) < worth(hours[hour]) / 2 for hour in kept
                ):
                    continue
                left_out = (
                    [(0, start * 60), (end * 60, MINUTES)] if kept is inside else [(start * 60, end * 60)]
                )
                yield added(hours[hour] for hour in kept), left_out

    def is_telling(kept: Tally) -> bool:
        """In steady traffic some moment fits any excess, so a daily count must be met to the token, or in its mix."""
        is_sure = not counted.is_inferred and (bool(counted.by_hour) or counted.misfit(kept) < 1e-9)
        return is_sure or counted.singles_out(kept, whole)

    whole = added(hours)
    fitting = [
        (round(counted.misfit(kept) / worth(kept), 9), -round(worth(kept), 9), place, spans)
        for place, (kept, spans) in enumerate(options())
        if worth(kept) and counted.is_met(kept, CUT_TOLERANCE) and is_telling(kept)
    ]
    if not fitting:
        return None
    return [Correction("partial_bill", since_minute=a, until_minute=b) for a, b in min(fitting)[-1] if a < b]
