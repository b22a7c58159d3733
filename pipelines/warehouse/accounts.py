"""One provider's counts beside its logs, day by day, and the corrections that can be tried on those logs."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from datetime import date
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
    """What a row of `corrections` does to its day. It is for all calls, but as its fields narrow that."""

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

    def is_blank(self, day: date) -> bool:
        """Whether it has calls and no bill, or an empty one, and so shows nothing by itself."""
        return bool(self.daily.get(day)) and not (day in self.counted and self.counted[day].total)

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
