"""Where a day's logs do not meet its bill, looking for the calls that the bill is for.

Each explanation is some corrections, such as "this source is on no bill" or "its clock is eight hours behind". One is
accepted only if the corrected logs then equal the provider's counts, and no rival does as well.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from itertools import accumulate, combinations, product, starmap
from typing import Any, NamedTuple

from tieout.connectors.days import DAY
from tieout.pipelines.warehouse.tallies import (
    CLOSE,
    NO_SLACK,
    CountedDay,
    Tally,
    added,
    beyond,
    tallies,
    worth,
)

TOLERANCE = 0.01
TRANSCRIPT_TOLERANCE = 0.05  # they leave out a tool's own small calls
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
    counted_batches: dict[date, CountedDay] = field(default_factory=dict)  # the part that is on that tier
    rivals: list[Mapping[date, CountedDay]] = field(
        default_factory=list
    )  # other accounts with the same seller
    unproven: set[str] = field(default_factory=set)  # sources of transcripts, perhaps under a subscription
    daily: dict[date, Tally] = field(default_factory=tallies)
    sources: dict[date, set[str]] = field(default_factory=lambda: defaultdict(set))
    near_midnight: dict[date, Tally] = field(default_factory=tallies)
    # Sources with calls that another source seems to have logged too. Those calls are in no tally.
    copiers: dict[date, set[str]] = field(default_factory=lambda: defaultdict(set))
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

    def slack(self, day: date) -> Tally:
        """The calls that may have been billed on the other side of a midnight."""
        return added(self.near_midnight[day + step * DAY] for step in (-1, 0, 1))

    def is_in_order(self, day: date) -> bool:
        """Whether there is nothing to explain, as the logs stand."""
        counted = self.counted.get(day)
        may_hide_a_source = len(self.sources[day]) > 1
        slack = NO_SLACK if may_hide_a_source else self.slack(day)
        return not counted or counted.is_met(self.daily[day], TOLERANCE, slack=slack)

    def is_exceeded(self, day: date) -> bool:
        return day in self.counted and self.counted[day].is_exceeded(self.daily[day])

    def window(self, stream: Stream, start: int) -> Tally:
        if (stream, start) not in self.windows:
            hours = self.hourly[stream]
            self.windows[stream, start] = added(
                hours[hour] for hour in range(start, start + 24) if hour in hours
            )
        return self.windows[stream, start]

    def kept(self, day: date, explanation: Explanation, payers: Container[str | None] | None = None) -> Tally:
        """What the day's bill should have counted, of any payer's calls or of some."""
        streams = (
            each
            for each in self.hourly
            if explanation.keeps(each) and (payers is None or each.payer in payers)
        )
        return added(self.window(stream, first_hour(day) - explanation.shift(stream)) for stream in streams)

    def compared(self, day: date, explanation: Explanation) -> Tally:
        """What is kept, as it best meets the counts. Calls that name a key may share it with work that no log has,
        so where the key has room for them it is enough that the other calls meet the bill."""
        counted, payers = self.counted[day], {stream.payer for stream in self.hourly}
        whole = counted.repriced(self.kept(day, explanation), self.daily[day])
        if not payers & counted.keys_of.keys() or counted.is_met(whole, TOLERANCE):
            return whole
        others = {
            payer
            for payer in payers
            if not (payer and counted.has_room(payer, self.kept(day, explanation, {payer})))
        }
        rest = counted.repriced(self.kept(day, explanation, others), self.kept(day, Explanation(), others))
        return (
            rest
            if rest and counted.misfit(rest) / worth(rest) < counted.misfit(whole) / worth(whole)
            else whole
        )

    def own(self, day: date, source: str | None) -> Tally:
        return added(self.window(each, first_hour(day)) for each in self.hourly if each.log_source == source)

    def fits(self, day: date, explanation: Explanation) -> bool:
        if not (counted := self.counted.get(day)):
            return False
        kept = self.compared(day, explanation)
        transcripts = self.subscriptions(day)
        if set(transcripts) <= set(explanation.drops):
            is_met = counted.is_met(kept, TOLERANCE, slack=NO_SLACK if explanation.move else self.slack(day))
        else:
            others = self.compared(day, explanation._replace(drops=explanation.drops + transcripts))
            is_met = bears_out(counted, kept, others)
        if not (is_met and counted.by_hour and explanation.move and explanation.move.reason == "time_zone"):
            return is_met
        return self.stray_usd(day, explanation) <= HOURLY_TOLERANCE * worth(kept)

    def stray_usd(self, day: date, explanation: Explanation) -> float:
        """What the provider has no room for in the hours of the calls. A batch is counted hours from its own."""
        kept = (each for each in self.hourly if explanation.keeps(each) and not each.is_batch)
        streams = [(self.hourly[each], first_hour(day) - explanation.shift(each)) for each in kept]
        counted = self.counted[day]
        hours = (added(own.get(start + hour, {}) for own, start in streams) for hour in range(24))
        return sum(
            beyond(counted.comparable(logged), counted.by_hour.get(hour, {}))
            for hour, logged in enumerate(hours)
        )

    def batches(self, day: date) -> "Account":
        """The batch calls around a day, beside the counts of that tier."""
        own = Account()
        own.hourly |= {stream: hours for stream, hours in self.hourly.items() if stream.is_batch}
        for other in (day - DAY, day, day + DAY):
            own.daily[other] = own.kept(other, Explanation())
            if other in self.counted:
                own.counted[other] = self.counted_batches.get(other, CountedDay())
        return own

    def looseness(self, day: date, explanation: Explanation) -> float:
        """Of a fit, as a share of the calls. One that drops none yields only to a close one, and only if it needs
        the slack at midnight. A drop of no more than that hour's calls shows nothing that midnight does not."""
        if day not in self.counted or not (kept := self.compared(day, explanation)):
            return 0
        misfit = round(self.counted[day].misfit(kept) / worth(kept), 3)
        if not explanation.drops:
            return 0 if misfit <= TOLERANCE else 1.1 * CLOSE
        hours = {
            hour - first_hour(day)
            for each in self.hourly
            if not explanation.keeps(each)
            for hour in self.hourly[each]
        }
        return misfit if hours & set(range(1, 23)) else max(misfit, 1.2 * CLOSE)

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
    allowed = (TRANSCRIPT_TOLERANCE if is_within else TOLERANCE) * worth(own) + CLOSE * worth(others)
    return counted.is_met(logged, 0, allowed)


def explain(account: Account, day: date, before: Correction | None) -> Explanation | None:
    """The one best explanation that fits, if any. `before` is how the day before's calls were moved.

    Bills for equal batches fit whether or not each is a day late, so a move that still fits is kept.
    """
    account.forget_before(day - 2 * DAY)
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
        is_elsewhere = any(drop.reason == "another_account" for drop in explanation.drops)
        if is_elsewhere and not has_calls:  # any bill fits no calls
            return False
        if is_elsewhere and (counted := account.counted[day]).is_inferred:
            return not explanation.move and counted.singles_out(
                account.compared(day, explanation), account.daily[day]
            )
        if not explanation.move:
            return has_calls
        if explanation.move == before:
            return gain(explanation) >= 0
        # Any calls that are in the way could be shifted onto a day with no bill. So a zone needs two days, or hours
        # that the calls did not fit as they were.
        met = [
            other for other in around if account.kept(other, explanation) and account.fits(other, explanation)
        ]
        unmoved = explanation._replace(move=None)
        has_hours = any(
            account.stray_usd(other, unmoved) >= TOLERANCE * worth(account.kept(other, unmoved))
            for other in met
            if account.counted[other].by_hour
        )
        proofs = len(met) + (has_hours or explanation.move.reason == "late_batch")
        return proofs >= 2 and gain(explanation) > 0

    def merit(explanation: Explanation) -> tuple[float, ...]:
        """Of drops, the closest fit wins. Copies and doubled counts show in the logs themselves, so they beat
        another account that fits as well. Then, the more calls are kept the better."""
        accounts = sum(drop.reason == "another_account" for drop in explanation.drops)
        kept_usd = round(worth(account.kept(day, explanation._replace(move=None))), 9)
        is_usual, is_still = explanation.move == before, not explanation.move
        return (
            gain(explanation),
            is_usual,
            is_still,
            -account.looseness(day, explanation),
            not accounts,
            kept_usd,
        )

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


def find_late_batches(account: Account, day: date, before: Correction | None) -> Correction | None:
    """Batches have counts of their own, which can show them late whatever is amiss with the other calls."""
    batches = account.batches(day)
    explanation = explain(batches, day, before) if batches.hourly else None
    move = explanation and explanation.move
    return move if move and move.reason == "late_batch" else None


def find_strays(account: Account, day: date, drops: tuple[Correction, ...]) -> Correction | None:
    """Logs that equal no counts must still fit inside them, hour by hour. Where many calls do not, the one zone or
    the one source to leave out that makes them fit."""
    as_logged, counted = Explanation(drops=drops), account.counted[day]
    size, stray_usd = worth(account.kept(day, as_logged)), account.stray_usd(day, as_logged)
    if (counted.total and not counted.by_hour) or stray_usd <= HOURLY_TOLERANCE * size:
        return None
    around = [each for each in (day - DAY, day, day + DAY) if each in account.counted]

    def fits(explanation: Explanation, days: list[date]) -> bool:
        kept_usd = sum(worth(account.kept(each, explanation)) for each in days)
        left_usd = sum(account.stray_usd(each, explanation) for each in days)
        return kept_usd > size / 4 and left_usd <= 2 * TOLERANCE * min(size, kept_usd)

    def lands_on_bills(move: Correction) -> bool:
        """Any calls would fit on a day that has none."""
        moved = [account.hourly[stream] for stream in streams if move.covers(stream)]
        hours = (hour for hour in range(24) if day + (hour + move.shift_hours) // 24 * DAY in around)
        landed_usd = sum(worth(own.get(first_hour(day) + hour, {})) for hour in hours for own in moved)
        return landed_usd >= stray_usd / 2

    streams = list(filter(as_logged.keeps, account.streams(day)))
    zones = (move for move in possible_moves(streams) if move.reason == "time_zone" and lands_on_bills(move))
    sources = (source for source in sources_of(streams) if stray_usd > worth(account.own(day, source)) / 2)
    absent = (Correction("another_account", source) for source in sources)
    moves = [move for move in zones if fits(Explanation(move, drops), around)]
    found = (
        [move for move in moves if move.log_source]
        or [drop for drop in absent if fits(Explanation(drops=(*drops, drop)), [day])]
        or moves
    )
    return found[0] if len(found) == 1 else None


def closeness(account: Account, days: Iterable[date], explanation: Explanation) -> tuple[float, int, bool]:
    """Lower for a better fit, and then for a plainer explanation."""
    whole_days = filter(account.counted.__contains__, days)
    misfit = sum(account.counted[day].misfit(account.compared(day, explanation)) for day in whole_days)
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
        listed = account.counted[day].keys_of
        absent += [Correction("another_account", payer=payer) for payer in payers if payer not in listed]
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
            for minute, earlier in zip(times, so_far, strict=False):
                yield counted.repriced(earlier, whole, least_figures=5), [(minute + 1, MINUTES)]
        for start, end in combinations(range(25), 2):
            inside = set(range(start, end))
            for kept in (inside, set(range(24)) - inside):
                if counted.by_hour and any(
                    worth(counted.by_hour[hour]) < worth(hours[hour]) / 2 for hour in kept
                ):
                    continue
                others = [hour for hour in range(24) if hour not in kept]
                if (
                    counted.by_hour
                    and sum(
                        beyond(hours[hour], counted.by_hour[hour]) - 0.9 * worth(hours[hour])
                        for hour in others
                    )
                    < 0
                ):  # a bill that has room for the other hours does not leave them out
                    continue
                left_out = (
                    [(0, start * 60), (end * 60, MINUTES)] if kept is inside else [(start * 60, end * 60)]
                )
                yield added(hours[hour] for hour in kept), left_out

    def is_telling(kept: Tally) -> bool:
        """In steady traffic some moment fits any excess, so a daily count must be met to the token, or in its mix."""
        is_sure = not counted.is_inferred and (bool(counted.by_hour) or counted.misfit(kept) < 1e-9)
        return is_sure or singles_out_a_cut(counted, kept, whole)

    whole = added(hours)
    fitting = [
        (round(counted.misfit(kept) / worth(kept), 9), -round(worth(kept), 9), place, spans)
        for place, (kept, spans) in enumerate(options())
        if worth(kept) and counted.is_met(kept, CLOSE) and is_telling(kept)
    ]
    if not fitting:
        return None if counted.by_hour else find_cut_in_a_minute(counted, minutes)
    return [Correction("partial_bill", since_minute=a, until_minute=b) for a, b in min(fitting)[-1] if a < b]


def singles_out_a_cut(counted: CountedDay, kept: Tally, whole: Tally, slack: Tally = NO_SLACK) -> bool:
    """Of a day's hundreds of cuts, one will leave a few cents' worth of calls that round to some key's lines."""
    return (not counted.rounding_usd or counted.figures(kept) >= 3) and counted.singles_out(
        kept, whole, slack
    )


def find_cut_in_a_minute(counted: CountedDay, minutes: Mapping[int, Tally]) -> list[Correction] | None:
    """A download can fall between the calls of one minute. They stay on the bill, which they then exceed a little."""
    whole, earlier = added(minutes.values()), added([])
    for minute in sorted(minutes)[:-1]:
        half = {cell: usd / 2 for cell, usd in minutes[minute].items()}
        middle, earlier = added([earlier, half]), added([earlier, minutes[minute]])
        if counted.is_met(middle, CLOSE, slack=half) and singles_out_a_cut(counted, middle, whole, half):
            return [Correction("partial_bill", since_minute=minute + 1)]
    return None
