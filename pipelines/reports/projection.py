"""What some days will cost, going by the days like them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date
from math import sqrt
from statistics import fmean

WEEK = 7
WANDER = 0.07  # how far the level of spend may move with no sign of it in the history
# The ways to tell which days are alike, finest first.
RHYTHMS: tuple[Callable[[date], int], ...] = (date.weekday, lambda day: day.weekday() >= 5, lambda _: 0)


@dataclass(frozen=True)
class Rhythm:
    """Daily spend as the mean of like days, and what is left over."""

    kind_of: Callable[[date], int]
    samples: Mapping[int, list[float]]
    residuals: list[float]  # oldest first

    @classmethod
    def of(cls, history: Mapping[date, float]) -> "Rhythm":
        """The finest rhythm that has two days of each kind. `history` has at least one day."""
        for kind_of in RHYTHMS:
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
