"""Whether some logged calls are the ones that a day's bill counted.

A tally is tokens by model and kind, weighed in rough dollars. Several figures that all agree are seldom chance.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import sub
from typing import Any

Tally = dict[tuple[str, str], float]
KINDS = ("fresh", "cached", "output")
MOST_KEYS = 8  # the dearest are tried alone


def tallies() -> dict[Any, Tally]:
    return defaultdict(lambda: defaultdict(float))


def added(tallies: Iterable[Tally]) -> Tally:
    total: Tally = defaultdict(float)
    for tally in tallies:
        for cell, usd in tally.items():
            total[cell] += usd
    return total


def worth(tally: Tally) -> float:
    return sum(tally.values())


def beyond(logged: Tally, counted: Tally, allowance: float = 0) -> float:
    return sum(max(0, usd - counted.get(cell, 0) * (1 + allowance)) for cell, usd in logged.items())


@dataclass
class CountedDay:
    """What a provider counted on one whole day."""

    by_key: dict[str | None, Tally] = field(default_factory=tallies)
    by_hour: dict[int, Tally] = field(default_factory=tallies)  # empty for a daily report
    opaque_models: set[str] = field(default_factory=set)  # billed, with no count of each kind of token
    is_inferred: bool = False  # from dollars and list prices, which a discount would put out

    @cached_property
    def total(self) -> Tally:
        return added(self.by_key.values())

    @cached_property
    def likely_counts(self) -> dict[str, list[list[float]]]:
        """Other people use an account too. So a model's logs may equal all its keys, one of them, or all but one."""
        likely = {}
        for model in {model for model, _ in self.total}:
            whole, *keys = (
                [tally.get((model, kind), 0) for kind in KINDS]
                for tally in (self.total, *self.by_key.values())
            )
            dearest = sorted(filter(any, keys), key=sum)[-MOST_KEYS:]
            others = [list(map(sub, whole, key)) for key in dearest if len(dearest) > 2]
            likely[model] = [whole, *dearest, *others]
        return likely

    def misfit(self, logged: Tally) -> float:
        """The dollars by which the logs miss the nearest of the likely counts."""
        miss = 0.0
        for model in sorted({model for model, _ in logged} - self.opaque_models):
            own = [logged.get((model, kind), 0) for kind in KINDS]
            likely = self.likely_counts.get(model, [[0, 0, 0]])
            miss += min(sum(own), *(sum(map(abs, map(sub, own, counts))) for counts in likely))
        return miss

    def comparable(self, logged: Tally) -> Tally:
        return {cell: usd for cell, usd in logged.items() if cell[0] not in self.opaque_models}

    def is_met(self, logged: Tally, tolerance: float, slack_usd: float = 0) -> bool:
        """No logs meet only an empty bill."""
        if not (size := worth(self.comparable(logged))):
            return not self.total
        return self.misfit(logged) <= tolerance * size + slack_usd

    def singles_out(self, kept: Tally, logged: Tally) -> bool:
        """Whether the counts fit some calls far better than they fit all the logs scaled down, as a discount would."""
        scaled = {cell: usd * worth(kept) / worth(logged) for cell, usd in logged.items()}
        return 10 * self.misfit(kept) + 0.002 * worth(kept) < self.misfit(scaled)

    def is_exceeded(self, logged: Tally, slack_usd: float = 0) -> bool:
        return beyond(self.comparable(logged), self.total, allowance=0.01) > slack_usd + 1e-9
