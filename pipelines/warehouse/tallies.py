"""Whether some logged calls are the ones that a day's bill counted.

A tally is tokens by model and kind, weighed in rough dollars. Several figures that all agree are seldom chance.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import hypot, inf
from operator import sub
from typing import Any

Tally = dict[tuple[str, str], float]
KINDS = ("fresh", "cached", "output")
MOST_KEYS = 8  # the dearest are tried alone
CLOSE = 0.002  # a fit that may be chosen among many: looser, and one would be chance
NO_SLACK: Tally = {}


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


def distance(own: list[float], counts: list[float], allowances: list[float]) -> float:
    gaps = zip(own, counts, allowances, strict=True)
    return sum(max(0, abs(one - other) - allowed) for one, other, allowed in gaps)


def scaled(tally: Tally, factor: float) -> Tally:
    return {cell: usd * factor for cell, usd in tally.items()}


def times(tally: Tally, factors: Tally) -> Tally:
    return {cell: usd * factors.get(cell, 1) for cell, usd in tally.items()}


@dataclass
class CountedDay:
    """What a provider counted on one whole day."""

    by_key: dict[str | None, Tally] = field(default_factory=tallies)
    by_hour: dict[int, Tally] = field(default_factory=tallies)  # empty for a daily report
    keys_of: dict[str, set[str | None]] = field(default_factory=dict)  # by each id and name of a key or scope
    opaque_models: set[str] = field(default_factory=set)  # billed, with no count of each kind of token
    is_inferred: bool = False  # from dollars and list prices, which a discount would put out
    rounding_usd: float = 0  # of a line, where those dollars are whole cents
    blur: Tally = field(default_factory=dict)  # how far off that may leave each count

    def add(
        self,
        key: str | None,
        names: list[str] | None,
        hour: int | None,
        model: str | None,
        kind: str,
        usd: float | None,
        rounding_usd: float | None,
        blur_usd: float | None,
    ) -> None:
        """A row of counted.sql."""
        if rounding_usd is not None:
            self.is_inferred, self.rounding_usd = True, max(self.rounding_usd, rounding_usd)
        for name in names or ():
            self.keys_of.setdefault(name, set()).add(key)
        if model and usd is None:
            self.opaque_models.add(model)
        elif model and usd is not None:
            self.by_key[key][model, kind] += usd
            if blur_usd:
                self.blur[model, kind] = hypot(self.blur.get((model, kind), 0), blur_usd)
            if hour is not None:
                self.by_hour[hour][model, kind] += usd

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

    def by_model(self, logged: Tally) -> Iterator[tuple[str, list[float], list[list[float]]]]:
        """Each model's logs, and the counts that they are likely to equal."""
        for model in sorted({model for model, _ in logged} - self.opaque_models):
            own = [logged.get((model, kind), 0) for kind in KINDS]
            yield model, own, self.likely_counts.get(model, [[0, 0, 0]])

    def allowances(self, model: str, slack: Tally = NO_SLACK) -> list[float]:
        return [slack.get((model, kind), 0) + self.blur.get((model, kind), 0) for kind in KINDS]

    def misfit(self, logged: Tally, slack: Tally = NO_SLACK) -> float:
        """The dollars by which the logs miss the nearest of the likely counts, beyond some slack for each."""
        miss = 0.0
        for model, own, likely in self.by_model(logged):
            allowed = self.allowances(model, slack)
            miss += min(sum(own), *(distance(own, counts, allowed) for counts in likely))
        return miss

    def has_room(self, payer: str, logged: Tally) -> bool:
        """Whether the bill lists a key or scope, and counts all these calls there."""
        counts = added(self.by_key[key] for key in sorted(self.keys_of.get(payer, ()), key=str))
        # Inferred counts are as low as a discount makes them.
        return bool(counts) and beyond(logged, counts, 0.5 * self.is_inferred) <= 0.01 * worth(logged)

    def repricings(self, logged: Tally) -> Iterator[Tally]:
        """The factors that make some model's logs equal its counts: on every price, on its own, or on one of them."""
        for model, own, likely in self.by_model(logged):
            for counts, kinds in product(likely, (KINDS, *zip(KINDS))):
                places = list(map(KINDS.index, kinds))
                factor = sum(counts[at] for at in places) / (sum(own[at] for at in places) or inf)
                priced = [usd * factor if at in places else usd for at, usd in enumerate(own)]
                if 0.2 <= factor <= 5 and distance(priced, counts, self.allowances(model)) <= CLOSE * sum(
                    priced
                ):
                    if kinds is KINDS and factor < 1:
                        yield dict.fromkeys(logged, factor)
                    if all(own) and (factor < 1 or kinds is not KINDS):
                        yield {(model, kind): factor for kind in kinds}

    def figures(self, logged: Tally) -> int:
        """How many of the logs' sums are large enough, beside the rest and the bill's rounding, to test a fit."""
        least_usd = max(40 * self.rounding_usd, 0.01 * worth(logged))
        return sum(usd > least_usd for usd in self.comparable(logged).values())

    def repriced(self, kept: Tally, logged: Tally, least_figures: int = 3) -> Tally:
        """Some of the `logged` calls at the prices that the bill seems to have, if it has no units.

        A discount or a stale price is one unknown. It is believed if it makes several figures agree, where all the
        logs would not.
        """
        if not self.is_inferred or self.is_met(kept, CLOSE):
            return kept
        if self.figures(kept) < least_figures:
            return kept
        is_all = sum(abs(kept.get(cell, 0) - logged.get(cell, 0)) for cell in {*kept, *logged}) < 1e-9
        for factors in self.repricings(kept):
            priced = times(kept, factors)
            if self.is_met(priced, CLOSE) and (is_all or self.singles_out(priced, times(logged, factors))):
                return priced
        return kept

    def comparable(self, logged: Tally) -> Tally:
        return {cell: usd for cell, usd in logged.items() if cell[0] not in self.opaque_models}

    def is_met(self, logged: Tally, tolerance: float, slack_usd: float = 0, slack: Tally = NO_SLACK) -> bool:
        """No logs meet only an empty bill."""
        if not (size := worth(self.comparable(logged))):
            return not self.total
        return self.misfit(logged, slack) <= tolerance * size + slack_usd

    def singles_out(self, kept: Tally, logged: Tally, slack: Tally = NO_SLACK) -> bool:
        """Whether the counts fit some calls far better than they fit all the logs scaled down, as a discount would."""
        discounted = scaled(logged, worth(kept) / (worth(logged) or inf))
        leeway = 4 * (self.rounding_usd * len(kept) + worth(slack)) + CLOSE * worth(kept)
        return 10 * self.misfit(kept, slack) + leeway < self.misfit(discounted)

    def is_exceeded(self, logged: Tally, slack_usd: float = 0) -> bool:
        return beyond(self.comparable(logged), self.total, allowance=0.01) > slack_usd + 1e-9
