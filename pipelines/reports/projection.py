"""What some days will cost, going by the days like them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from math import sqrt
from statistics import fmean

WEEK = 7
WANDER = 0.07  # how far the level of spend may move with no sign of it in the history
STEP = 20  # the F statistic at which spend has moved to a new level, and is not just noisy
RISE_DAYS = 3  # how long a rise must last to be believed. A fall takes a week, since holidays are falls
# The ways to tell which days are alike, finest first.
RHYTHMS: tuple[Callable[[date], int], ...] = (date.weekday, lambda day: day.weekday() >= 5, lambda _: 0)


@dataclass(frozen=True)
class Rhythm:
    """Daily spend as the mean of like days, and what is left over."""

    kind_of: Callable[[date], int]
    samples: Mapping[int, list[float]]
    residuals: list[float]  # oldest first

    @classmethod
    def of(
        cls, history: Mapping[date, float], rhythms: Sequence[Callable[[date], int]] = RHYTHMS
    ) -> "Rhythm":
        """The finest rhythm that has two days of each kind. `history` has at least one day."""
        for kind_of in rhythms:
            samples = defaultdict(list)
            for day, usd in history.items():
                samples[kind_of(day)].append(usd)
            if all(len(samples.get(kind_of(date.fromordinal(day + 1)), ())) >= 2 for day in range(WEEK)):
                break
        return cls(kind_of, samples, [history[day] - fmean(samples[kind_of(day)]) for day in sorted(history)])

    def expected(self, days: Collection[date]) -> float:
        return sum(fmean(self.samples[self.kind_of(day)]) for day in days)

    def margin(self, days: Collection[date]) -> float | None:
        """Half the width of a 90% range for their sum. Less than a week of history gives none."""
        if len(self.residuals) < WEEK:
            return None
        freedom = len(self.residuals) - len(self.samples)
        noise = sum(residual**2 for residual in self.residuals) / freedom
        # Each day varies, and each mean is itself uncertain.
        counts = Counter(map(self.kind_of, days))
        variance = noise * sum(count + count**2 / len(self.samples[kind]) for kind, count in counts.items())
        # The last week's level may be the new one, or a step on the way to it.
        drift = 2 * fmean(self.residuals[-WEEK:]) * len(days)
        students_t = 1.645 + 1.5 / freedom + 2 / freedom**2
        return students_t * sqrt(variance + drift**2 + (WANDER * self.expected(days)) ** 2)


@dataclass(frozen=True)
class Span:
    """Some dollars, and how far below and above them a 90% range reaches. With no range, `above` is None."""

    usd: float = 0
    below: float = 0
    above: float | None = 0

    def __add__(self, other: "Span") -> "Span":
        above = None if self.above is None or other.above is None else self.above + other.above
        return Span(self.usd + other.usd, self.below + other.below, above)


@dataclass(frozen=True)
class Outlook:
    """Two readings of a history, which differ where spend has begun, ended or jumped: all of it, and the days since."""

    likely: Rhythm
    other: Rhythm

    @classmethod
    def of(cls, history: Mapping[date, float]) -> "Outlook":
        whole = Rhythm.of(history)
        if not (since := since_step(history)):
            return cls(whole, whole)
        recent = Rhythm.of(since)
        has_risen = sum(since.values()) > whole.expected(since)
        return cls(recent, whole) if len(since) >= (RISE_DAYS if has_risen else WEEK) else cls(whole, recent)

    def expected(self, days: Collection[date]) -> float:
        return self.likely.expected(days)

    def span(self, days: Collection[date]) -> Span:
        """The range reaches the other reading too."""
        usd, margin = self.expected(days), self.likely.margin(days)
        if margin is None and (margin := self.other.margin(days)) is None:
            return Span(usd, above=None if days else 0)
        shift = self.other.expected(days) - usd
        return Span(usd, max(margin, -shift), max(margin, shift))


def since_step(history: Mapping[date, float]) -> dict[date, float]:
    """The days since spend moved to a new level, if it has."""
    days, count = sorted(history), len(history)
    if count < WEEK:
        return {}
    residuals = Rhythm.of(
        history, RHYTHMS[1:]
    ).residuals  # the mean of one weekday would take up much of a step
    # What a second level explains, for each day that it may begin on.
    gain, place = max(
        (excess**2 * count / (place * (count - place)), place)
        for place, excess in enumerate(accumulate(residuals[:-1]), 1)
    )
    noise = (sum(residual**2 for residual in residuals) - gain) / (count - 3)
    rounding = (0.001 * fmean(history.values())) ** 2
    return {day: history[day] for day in days[place:]} if gain > STEP * (noise + rounding) else {}
